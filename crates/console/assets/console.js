// Keeps a page up to date, and adds a few conveniences. All markup comes from the server: none is built from text here.
"use strict";

const root = document.documentElement;
const main = () => document.getElementById("main");

/** A browser may refuse to store anything. */
function storedTheme(theme) {
  try {
    if (theme) localStorage.setItem("natron-theme", theme);
    return localStorage.getItem("natron-theme");
  } catch {
    return theme;
  }
}

if (storedTheme()) root.dataset.theme = storedTheme();

/** Makes a node like another with the least change, so that focus, scrolling and what was typed or opened all stay. */
function morph(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id) return old.replaceWith(fresh);
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  const isUsers = (name) => name === "open" || (name === "value" && old === document.activeElement);
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name) && !isUsers(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value && !isUsers(name)) old.setAttribute(name, value);
  }
  const wanted = new Set([...fresh.children].map((child) => child.id));
  for (const child of [...old.children]) if (child.id && !wanted.has(child.id)) child.remove();
  const known = new Map([...old.children].filter((child) => child.id).map((child) => [child.id, child]));
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const twin = child.id ? known.get(child.id) : next?.id ? null : next;
    if (twin && twin === next) next = next.nextSibling;
    else old.insertBefore(twin ?? child, next);
    if (twin) morph(twin, child);
  }
  while (next) {
    const spare = next;
    next = next.nextSibling;
    spare.remove();
  }
}

/** Asks for a page in full, with what is slow. It gives null if the server or the master cannot be reached. */
function ask(url, form) {
  return new Promise((resolve) => {
    const request = new XMLHttpRequest();
    request.open(form ? "POST" : "GET", url);
    request.setRequestHeader("X-Follow-Up", "1");
    request.responseType = "document";
    request.onloadend = () => resolve(request.status !== 503 && request.response?.getElementById("main") ? request : null);
    request.send(form);
  });
}

function show(answer) {
  const fresh = answer.response.getElementById("main");
  if (fresh.className !== main().className) return location.reload();
  morph(main(), fresh);
  document.title = answer.response.title;
}

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
let isStale = false;
let isRefreshing = false;

/** One request at a time, with a rest that is longer than the last took, so that a busy fleet cannot swamp either end. */
async function refresh() {
  isStale = true;
  if (isRefreshing) return;
  isRefreshing = true;
  while ((isStale && main().matches("[data-live]")) || main().matches("[data-partial]")) {
    isStale = false;
    const began = performance.now();
    const answer = await ask(location.href);
    if (!answer) break;
    if (new URL(answer.responseURL).pathname !== location.pathname) return location.replace(answer.responseURL);
    show(answer);
    if (!main().matches("[data-partial]")) await pause(Math.min(2000, 200 + 3 * (performance.now() - began)));
  }
  isRefreshing = false;
}

/** The server speaks every few seconds, so a longer silence is a connection that has died without a word. */
const SILENCE = 12000;
let changes = null;
let timer = 0;

function sayLost(isLost) {
  const status = document.getElementById("connection");
  if (status) status.textContent = isLost ? "The connection is lost, so this page may be out of date. Trying again…" : "";
}

function stopListening() {
  clearTimeout(timer);
  changes?.close();
}

function listen() {
  stopListening();
  // A browser allows only six connections to a server, so a tab that is not seen holds none.
  if (document.hidden || main().matches(".outside:not([data-live])")) return;
  const lose = () => {
    stopListening();
    sayLost(true);
    timer = setTimeout(listen, 1500);
  };
  changes = new EventSource(`${root.dataset.base}/changes`);
  changes.onerror = lose;
  timer = setTimeout(lose, SILENCE);
  changes.onmessage = ({ data }) => {
    if (data === "signed-out") return stopListening(), location.replace(location.href.split("#")[0]);
    clearTimeout(timer);
    timer = setTimeout(lose, SILENCE);
    sayLost(false);
    refresh();
  };
}

addEventListener("pageshow", () => {
  listen();
  if (main().matches("[data-partial]")) refresh();
});
addEventListener("pagehide", stopListening);
// A stream that is cut off by leaving the page is not a lost connection.
addEventListener("beforeunload", () => changes && (changes.onerror = null));
document.addEventListener("visibilitychange", () => main() && listen());

let typing = 0;
let edits = 0;

/** The form for a job follows what is typed: its arguments, its minions and its command. */
async function update(form) {
  const [fields, edit] = [new URLSearchParams(new FormData(form)), ++edits];
  fields.set("do", "update");
  const answer = await ask(form.action, fields);
  if (edit !== edits || !answer) return;
  show(answer);
  remember(form);
}

/** Its arguments may be secrets, so they stay out of the address. The back button finds all but passwords again. */
function remember(form) {
  const filled = (selector) => [...form.querySelectorAll(selector)].filter((own) => own.value).map((own) => [own.name, own.value]);
  const typed = filled(".field :is(select, textarea, input:not([type=password]))");
  history.replaceState(typed, "", `?${new URLSearchParams(filled("[data-in-address]"))}`);
}

addEventListener("pageshow", () => {
  const form = document.querySelector("[data-update]");
  if (!form) return;
  for (const [name, value] of history.state ?? []) if (form.elements[name]) form.elements[name].value = value;
  if (history.state) update(form);
  else remember(form);
});

document.addEventListener("input", ({ target }) => {
  if (!target.form?.matches("[data-update]")) return;
  clearTimeout(typing);
  edits++;
  typing = setTimeout(update, 200, target.form);
});

document.addEventListener("change", ({ target }) => target.matches("[data-submit]") && target.form.requestSubmit());

document.addEventListener("submit", ({ target, submitter }) => {
  if (target.matches("[data-update]")) remember(target);
  clearTimeout(typing);
  edits++;
  submitter?.setAttribute("aria-busy", "true");
});

/** The minion whose cell of the map the pointer is on. */
function minionAt({ target, offsetX }) {
  const run = target.closest("[data-ids]");
  if (!run || target === run) return null;
  const size = (element) => (element.matches("b") ? 10 : 1);
  let place = Math.min(Math.floor((Math.max(offsetX, 0) / target.offsetWidth) * size(target)), size(target) - 1);
  for (let other = target.previousElementSibling; other; other = other.previousElementSibling) place += size(other);
  return run.dataset.ids.split("/")[place];
}

document.addEventListener("mousemove", (event) => {
  const id = minionAt(event);
  if (id) event.target.title = id;
});

document.addEventListener("click", (event) => {
  const { target } = event;
  const id = minionAt(event);
  if (id) {
    event.preventDefault();
    location.assign(`${target.closest("[data-minions]").dataset.minions}/${encodeURIComponent(id)}`);
  } else if (target.matches("[data-back]") && document.referrer.startsWith(location.origin) && history.length > 1) {
    event.preventDefault();
    history.back();
  } else if (target.closest("[data-theme-switch]")) {
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = storedTheme(isDark ? "light" : "dark");
  } else if (target.matches("[data-copy]")) {
    getSelection().selectAllChildren(target.previousElementSibling);
    navigator.clipboard?.writeText(target.previousElementSibling.textContent).then(() => (target.textContent = "Copied"));
  }
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.select();
    search.focus();
  }
});
