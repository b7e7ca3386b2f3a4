// A model's WebSocket, which reconnects by itself.

import { modelPath } from "./api.js";

const [FIRST_RETRY, LAST_RETRY] = [500, 10_000];
// After a longer break the page is better served by its next refresh than by all that it missed.
const RESUME_WITHIN = 60_000;

export function follow(name, signal, { onMessage, onState }) {
  let [cursor, retry, lostAt, socket, timer] = ["now", FIRST_RETRY, Date.now()];

  function connect() {
    if (Date.now() - lostAt > RESUME_WITHIN) cursor = "now";
    const url = new URL(modelPath(name, `/stream?after=${encodeURIComponent(cursor)}`), document.baseURI);
    url.protocol = url.protocol.replace("http", "ws");
    let opened = false;
    socket = new WebSocket(url);
    socket.onopen = () => {
      if (signal.aborted) return socket.close();
      [opened, retry] = [true, FIRST_RETRY];
      onState(true);
    };
    socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      cursor = message.next ?? "now";
      onMessage(message);
    };
    socket.onclose = () => {
      if (signal.aborted) return;
      if (opened) lostAt = Date.now();
      onState(false);
      timer = setTimeout(connect, retry);
      retry = Math.min(2 * retry, LAST_RETRY);
    };
  }

  signal.addEventListener("abort", () => {
    clearTimeout(timer);
    // Browsers log an error for closing a socket that is still connecting, so that one closes once it is open.
    if (socket.readyState === WebSocket.OPEN) socket.close();
  });
  connect();
}
