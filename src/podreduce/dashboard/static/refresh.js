// Fetches this page again and again, and swaps in the sections that have changed.
"use strict";

const PAUSE_MS = 2000;

function isBeingSelected(section) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(section, true);
}

function show(page) {
  const main = document.querySelector("main");
  const sections = [...main.children];
  const fresh = [...page.querySelector("main").children];
  document.title = page.title;
  if (sections.map((s) => s.id).join() !== fresh.map((s) => s.id).join()) {
    main.replaceChildren(...fresh);
    return;
  }
  sections.forEach((section, position) => {
    if (section.isEqualNode(fresh[position]) || isBeingSelected(section)) return;
    const focused = section.contains(document.activeElement) && document.activeElement;
    section.replaceWith(fresh[position]);
    if (focused) {
      const href = focused.getAttribute("href");
      const links = [...fresh[position].querySelectorAll("a")];
      links.find((link) => link.getAttribute("href") === href)?.focus({ preventScroll: true });
    }
  });
}

async function refresh() {
  const began = performance.now();
  const offline = document.getElementById("offline");
  if (!document.hidden) {
    try {
      const response = await fetch(location.href);
      show(new DOMParser().parseFromString(await response.text(), "text/html"));
      offline.hidden = true;
    } catch {
      offline.hidden = false;
    }
  }
  // A job that is costly to read is asked for less often.
  setTimeout(refresh, Math.max(PAUSE_MS, 3 * (performance.now() - began)));
}

setTimeout(refresh, PAUSE_MS);
