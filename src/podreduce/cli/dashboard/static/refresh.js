// Fetches this page again and again, changes what differs, and says so when it is out of date.
"use strict";

const PAUSE_MS = 2000;
const LONGEST_PAUSE_MS = 6000;
const OVERDUE_MS = 4000;
const GIVE_UP_MS = 60000;

const main = document.querySelector("main");
const notice = document.getElementById("freshness");
let updated = new Date();

function tell(text, isStale = false) {
  notice.textContent = text;
  notice.hidden = !text;
  notice.classList.toggle("bad", isStale);
  main.classList.toggle("stale", isStale);
}

function tellStale(cause) {
  tell(`Not updated since ${updated.toLocaleTimeString()}. ${cause}`, true);
}

// Elements are kept where they can be, and with them their scroll positions.
function morph(old, fresh) {
  if (old.nodeName === "DETAILS" && fresh.nodeName === "DETAILS") fresh.open = old.open;
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE || old.nodeName !== fresh.nodeName) {
    old.replaceWith(fresh);
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
  const [olds, freshes] = [[...old.childNodes], [...fresh.childNodes]];
  olds.forEach((child, at) => (at < freshes.length ? morph(child, freshes[at]) : child.remove()));
  old.append(...freshes.slice(olds.length));
}

function isBeingSelected(section) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(section, true);
}

// Returns whether a section was held back.
function show(page) {
  const [sections, fresh] = [[...main.children], [...page.querySelector("main").children]];
  document.title = page.title;
  if (sections.map((s) => s.id).join() !== fresh.map((s) => s.id).join()) {
    main.replaceChildren(...fresh);
    return false;
  }
  const focused = document.activeElement.getAttribute("href");
  let isHeld = false;
  sections.forEach((section, at) => {
    if (isBeingSelected(section)) isHeld ||= !section.isEqualNode(fresh[at]);
    else morph(section, fresh[at]);
  });
  if (focused && document.activeElement.getAttribute("href") !== focused) {
    main.querySelector(`a[href="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
  }
  return isHeld;
}

async function update() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(GIVE_UP_MS) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok && response.status !== 404) {
    tellStale((page.getElementById("problem") ?? page.body).textContent);
    return;
  }
  const isHeld = show(page);
  updated = new Date();
  tell(isHeld ? "The part with selected text is paused." : "");
}

async function refresh() {
  const began = performance.now();
  let pause = PAUSE_MS;
  if (!document.hidden) {
    const overdue = setTimeout(tellStale, OVERDUE_MS, "Waiting for the dashboard to answer.");
    try {
      await update();
      // A job that is costly to read is asked for less often.
      pause = Math.min(Math.max(PAUSE_MS, performance.now() - began), LONGEST_PAUSE_MS);
    } catch {
      tellStale("The dashboard does not answer.");
    }
    clearTimeout(overdue);
  }
  setTimeout(refresh, pause);
}

setTimeout(refresh, PAUSE_MS);
