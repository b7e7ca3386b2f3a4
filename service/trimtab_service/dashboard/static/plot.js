// One chart on the shared time axis, with its legend. This is the only file that calls Plotly.

import { fill, h } from "./dom.js";
import { timeTicks } from "./ticks.js";

const COLOURS = ["text", "muted", "line", "grid", "surface", "series", "band", "shade", "warning", "warning-shade"];
const MARGIN = { l: 52, r: 12, t: 8, b: 24 };
const TICK_ROOM = 80;
let library;

/** The library is large, so only pages with charts fetch it. A report carries it inside. */
export function plotlyLoaded() {
  library ??= new Promise((resolve, reject) => {
    if (globalThis.Plotly) return resolve();
    const script = document.head.appendChild(h("script", { src: "dashboard/static/plotly.min.js" }));
    script.onload = resolve;
    script.onerror = () => {
      library = null;
      reject(new Error("The charts could not be loaded."));
    };
  });
  return library;
}

/** Plotly reads its labels as HTML, so whatever a user named goes through here. */
export const plain = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** A hover label of these lines, wrapped. */
export const hover = (...lines) =>
  lines
    .filter(Boolean)
    .flatMap((line) => line.match(/\S.{0,44}(?=\s|$)|\S{1,44}/g) ?? [])
    .map(plain)
    .join("<br>");

function palette() {
  const probe = document.body.appendChild(h("span"));
  const resolved = (name) => {
    probe.style.color = `var(--${name})`;
    return [name, getComputedStyle(probe).color];
  };
  const colours = Object.fromEntries(COLOURS.map(resolved));
  probe.remove();
  return colours;
}

export class Plot {
  #canvas;
  #legend = h("ul.legend");
  #draw = null;
  #pressed = false;
  #handlers;

  constructor(title, signal, handlers) {
    this.#handlers = handlers;
    this.#canvas = h("div.canvas", { role: "img", "aria-label": `Chart: ${title}` });
    this.element = h("div.plot", h("div.caption", h("h2", title), this.#legend), this.#canvas);
    const redraw = () => this.#render();
    const sizes = new ResizeObserver(() => requestAnimationFrame(redraw));
    sizes.observe(this.#canvas);
    addEventListener("themechange", redraw, { signal });
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw, { signal });
    // A live update would end a drag half-way.
    this.#canvas.addEventListener("pointerdown", () => (this.#pressed = true));
    for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => (this.#pressed = false), { signal });
    signal?.addEventListener("abort", () => {
      this.#draw = null;
      sizes.disconnect();
      globalThis.Plotly?.purge(this.#canvas);
    });
  }

  /** `figure(colours)` gives `{ traces, legend, yaxis, shapes, annotations, height }`, or `{ empty }` to say why not. */
  show(figure, view) {
    this.#draw = { figure, view };
    this.#render();
  }

  #render() {
    if (!this.#draw || this.#pressed || !this.#canvas.clientWidth) return;
    const colours = palette();
    const { traces = [], legend = [], empty, height = 180, ...layout } = this.#draw.figure(colours);
    const key = ([mark, text]) => h("li", h(`span.mark.${mark}`), text);
    fill(this.#legend, legend.filter(Boolean).map(key));
    this.#canvas.style.minHeight = `${height}px`;
    if (empty) {
      layout.yaxis = { visible: false };
      layout.annotations = [{ text: hover(empty), xref: "paper", yref: "paper", showarrow: false }];
    }
    const first = !this.#canvas.on;
    const settings = { displayModeBar: false, doubleClick: false, showTips: false, showAxisDragHandles: false };
    const data = traces.filter(Boolean).map((trace) => ({ hoverinfo: trace.hovertext ? "text" : "skip", ...trace }));
    Plotly.react(this.#canvas, data, this.#layout(layout, colours), settings);
    if (first) this.#listen();
  }

  #layout({ yaxis, ...rest }, colours) {
    const { start, end, timestamped, xaxis } = this.#draw.view;
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    const pad = (end - start) / 200 || (timestamped ? 1000 : 1);
    const ticks = timestamped ? timeTicks(start, end, Math.max(width / TICK_ROOM - 1, 2)) : { tickformat: ",d" };
    const axis = {
      gridcolor: colours.grid,
      linecolor: colours.line,
      zeroline: false,
      type: "linear",
      ticklabelstandoff: 4,
    };
    const font = { family: getComputedStyle(document.body).fontFamily, size: 12 };
    return {
      width,
      height,
      margin: MARGIN,
      font: { ...font, color: colours.muted },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      showlegend: false,
      barmode: "overlay",
      hovermode: "closest",
      hoverdistance: 40,
      hoverlabel: {
        bgcolor: colours.surface,
        bordercolor: colours.line,
        align: "left",
        font: { ...font, color: colours.text },
      },
      // On a touch screen a drag scrolls the page.
      dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
      xaxis: { ...axis, ...ticks, range: [start - pad, end + pad], showline: true, tickangle: 0, ...xaxis },
      yaxis: { ...axis, fixedrange: true, automargin: true, nticks: 6, exponentformat: "SI", minexponent: 4, ...yaxis },
      ...rest,
    };
  }

  #listen() {
    this.#canvas.on("plotly_relayout", ({ "xaxis.range[0]": start, "xaxis.range[1]": end }) => {
      if (start != null && end != null) this.#handlers.onZoom(start, end);
    });
    this.#canvas.on(
      "plotly_click",
      ({ points }) => points[0].customdata && this.#handlers.onPick?.(points[0].customdata),
    );
  }
}
