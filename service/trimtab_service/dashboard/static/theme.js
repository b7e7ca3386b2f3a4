// Light or dark: the system's choice, unless the reader makes another.

import { select } from "./widgets.js";

const THEMES = [
  ["", "System theme"],
  ["light", "Light"],
  ["dark", "Dark"],
];

function apply(theme) {
  document.documentElement.style.colorScheme = theme;
  dispatchEvent(new Event("themechange"));
}

export function themePicker() {
  const picker = select("theme", THEMES, { "aria-label": "Theme" });
  picker.value = localStorage.getItem("trimtab.theme") ?? "";
  picker.onchange = () => {
    localStorage.setItem("trimtab.theme", picker.value);
    apply(picker.value);
  };
  return picker;
}

apply(localStorage.getItem("trimtab.theme") ?? "");
