import { Watched } from "./watched.js";

const KEY = "millimon-theme";
const system = matchMedia("(prefers-color-scheme: dark)");

function prefersDark() {
  try {
    const chosen = localStorage.getItem(KEY);
    return chosen ? chosen === "dark" : system.matches;
  } catch {
    return system.matches;
  }
}

export const dark = new Watched(prefersDark());
dark.watch((value) => document.documentElement.classList.toggle("dark", value));
system.addEventListener("change", () => dark.set(prefersDark()));

export function toggleTheme() {
  dark.set(!dark.value);
  try {
    localStorage.setItem(KEY, dark.value ? "dark" : "light");
  } catch {
    // Where storage is forbidden, the choice lasts until the page is closed.
  }
}

/** A colour of the style sheet, for a canvas. @param {string} name */
export function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}
