// The newest part of a long history, with a way to ask for more.

import { h } from "./dom.js";
import { button } from "./widgets.js";

const [AT_FIRST, GROWTH, MOST] = [15, 4, 4000];

/** Returns a function that loads `{ items, more }`, where `more` is a button or nothing. */
export function newest(model, name, query = {}) {
  let limit = AT_FIRST;
  const showMore = () => {
    limit *= GROWTH;
    model.refresh();
  };
  return async () => {
    const asked = limit;
    const items = (await model.get(`/${name}`, { ...query, newest: true, limit: asked + 1 }))[name];
    const more = asked * GROWTH > MOST ? h("p.note", "The API has the older ones.") : button("Show older", showMore);
    return { items: items.slice(0, asked), more: items.length > asked && h("div.actions", more) };
  };
}
