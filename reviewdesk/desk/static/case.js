// The review and adjudication pages. The server says which case is shown; the next one's photo loads meanwhile.
// Users' text is only ever set as textContent.
import { Viewer } from "./viewer.js";

const POLL_MS = 5000; // while there is no case
const RENEW_MS = 30000; // any input this long after the last request renews the lease
const RETRY_MS = 2000;
const TIMEOUT_MS = 15000;
const ZOOM_STEP = 1.5;
const PAN = { ArrowLeft: [80, 0], ArrowRight: [-80, 0], ArrowUp: [0, 80], ArrowDown: [0, -80] };
const NO_PHOTO = {
  no_image: "This case has no photo.",
  missing_image: "This case's photo is missing.",
  unreadable_image: "This case's photo cannot be read.",
};
const REASONS = {
  error: "The model accepted this case, and its reviewers call that an error.",
  cannot_judge: "Reviewers could not judge this audit.",
  disputed: "A reviewer contradicts the model, and no further review has settled it.",
  tied: "The reviewers are tied.",
  labelled: "This case's label contradicts the model. The next release build uses your verdict.",
};

const byId = (id) => document.getElementById(id);
const task = byId("desk").dataset.task;
const viewer = new Viewer(byId("frame"));
const search = byId("search");
const classButtons = [...byId("classes").children];
const photos = new Map(); // by ticket: a promise of { image } or { case_id, problem }

let state = { current: null, next: null, undo: null };
let photo = null; // of the current case, once it is on the screen
let requests = Promise.resolve(); // they are sent one at a time, in order
let acting = false;
let lastRequest = 0;

// Talking to the server

// Every action is safe to repeat, so it is sent until the server has replied.
async function post(action, body = {}) {
  for (let failed = false; ; failed = true) {
    lastRequest = Date.now();
    try {
      const options = { method: "POST", body: JSON.stringify(body), signal: AbortSignal.timeout(TIMEOUT_MS) };
      const response = await fetch(`/${task}/${action}`, options);
      if (response.status === 401) return location.reload(); // which says how to sign in
      if (response.status < 500) {
        const reply = response.ok ? await response.json() : { refusal: await response.text() };
        if (failed) notify("");
        return reply;
      }
    } catch {
      // The network or the server is down.
    }
    notify(`${action === "resume" ? "The desk cannot be reached" : "Not saved yet"}. Trying again…`);
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

function send(action, body) {
  lastRequest = Date.now();
  return (requests = requests.then(async () => {
    const reply = await post(action, body);
    if (reply?.refusal) notify(reply.refusal);
    const latest = reply?.refusal ? await post("resume") : reply;
    if (!latest || latest.refusal) return false;
    if (action === "resume" && state.current && latest.current?.ticket !== state.current.ticket) {
      notify("The case that was here had timed out, or was done in another window.");
    }
    show(latest);
    return latest === reply;
  }));
}

const resume = () => send("resume");

async function act(action, body, done) {
  if (acting) return;
  acting = true;
  notify("");
  if (await send(action, body)) byId("last").textContent = done;
  acting = false;
  if (!state.current) resume();
}

async function loadPhoto(ticket) {
  const response = await fetch(`/photos/${ticket}`);
  if ([401, 404].includes(response.status)) resume();
  if (!response.ok) throw new Error(response.statusText);
  if (response.headers.get("content-type") !== "image/jpeg") return response.json();
  const image = Object.assign(new Image(), { alt: "The photo to review", draggable: false });
  image.src = URL.createObjectURL(await response.blob());
  try {
    await image.decode();
  } finally {
    URL.revokeObjectURL(image.src);
  }
  return { image };
}

function photoOf(ticket) {
  if (!photos.has(ticket)) photos.set(ticket, loadPhoto(ticket).catch(() => void photos.delete(ticket)));
  return photos.get(ticket);
}

// Showing a case

function show(latest) {
  const changed = latest.current?.ticket !== state.current?.ticket;
  state = latest;
  const tickets = [state.current?.ticket, state.next?.ticket].filter(Boolean);
  for (const ticket of photos.keys()) if (!tickets.includes(ticket)) photos.delete(ticket);
  tickets.forEach(photoOf);
  if (changed || !state.current) {
    photo = null;
    viewer.show(null);
    showDetails(state.current);
    if (state.current) showPhoto(state.current.ticket);
    else placeholder(`Nothing to ${task}`, "New cases will appear here. You can leave this page open.");
  }
  enableButtons();
}

async function showPhoto(ticket) {
  placeholder("", "Loading…");
  while (state.current?.ticket === ticket) {
    const loaded = await photoOf(ticket);
    if (state.current?.ticket !== ticket) return;
    if (loaded) {
      photo = loaded;
      viewer.show(photo.image);
      placeholder(photo.case_id ?? "", NO_PHOTO[photo.problem] ?? "");
      return enableButtons();
    }
    placeholder("", "The photo could not be loaded. Trying again… You can skip this case.");
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

function showDetails(current) {
  const lines = [];
  const add = (name, value) => {
    const line = document.createElement("p");
    line.append(element("bdi", name), ...(value ? [element("b", value)] : []));
    lines.push(line);
  };
  if (current?.replaces_answer) add("Your earlier answer is already stored. It stands until you give another.");
  if (current?.reason) add(REASONS[current.reason] ?? current.reason);
  if (current?.case_id) add("Case", current.case_id);
  if (current?.prediction) add("The model says", current.prediction);
  for (const { reviewer, label } of current?.answers ?? []) add(reviewer, label ?? "Cannot judge");
  byId("details").replaceChildren(...lines);
  byId("details").hidden = !lines.length;
  if (search && current) {
    search.value = "";
    filterClasses();
    if (matchMedia("(hover: hover)").matches) search.focus(); // on a phone, the keyboard would cover the photo
  }
}

function enableButtons() {
  for (const button of [...classButtons, byId("cannot-judge")]) if (button) button.disabled = !photo;
  for (const button of byId("view").children) button.disabled = !photo?.image;
  byId("skip").disabled = !state.current;
  byId("undo").disabled = !state.undo;
}

function placeholder(heading, text) {
  byId("placeholder").children[0].textContent = heading;
  byId("placeholder").children[1].textContent = text;
}

function notify(text) {
  byId("notice").textContent = text;
}

function element(tag, textContent) {
  return Object.assign(document.createElement(tag), { textContent });
}

// Typing to choose among many classes

const folded = (text) => text.normalize("NFD").replace(/[\p{M}\s_-]/gu, "").toLowerCase();

// An exact match is listed first, then names that start with the text, then names that hold it.
function filterClasses() {
  const typed = folded(search.value);
  const rank = (button) => {
    const name = folded(button.dataset.label);
    return [name === typed, name.startsWith(typed), name.includes(typed)].indexOf(true);
  };
  const matches = classButtons.filter((button) => rank(button) >= 0).sort((a, b) => rank(a) - rank(b));
  byId("classes").replaceChildren(...matches);
  choose(typed ? matches[0] : null);
}

function choose(chosen) {
  for (const button of classButtons) button.classList.toggle("chosen", button === chosen);
  chosen?.scrollIntoView({ block: "nearest" });
}

// The keys that belong to the search box while it holds text.
function searchAction(key) {
  const chosen = byId("classes").querySelector(".chosen");
  if (key === "Enter") return () => chosen?.click();
  if (key === "ArrowDown") return () => choose(chosen?.nextElementSibling ?? chosen);
  if (key === "ArrowUp") return () => choose(chosen?.previousElementSibling ?? chosen);
}

// Input

// The second half of a double click would answer a photo that nobody has seen.
const onClick = (button, action) => button?.addEventListener("click", (event) => event.detail < 2 && action());
const answer = (label) => act("answer", { ticket: state.current.ticket, label }, `Saved: ${label ?? "Cannot judge"}`);

for (const button of classButtons) onClick(button, () => answer(button.dataset.label));
onClick(byId("cannot-judge"), () => answer(null));
onClick(byId("skip"), () => act("skip", { ticket: state.current.ticket }, "Skipped"));
onClick(byId("undo"), () => act("undo", { ticket: state.undo }, "Undone"));
byId("zoom-in").addEventListener("click", () => viewer.zoom(ZOOM_STEP));
byId("zoom-out").addEventListener("click", () => viewer.zoom(1 / ZOOM_STEP));
byId("rotate").addEventListener("click", () => viewer.rotate());
search?.addEventListener("input", filterClasses);

// By the key's character, or else by its place, which serves other alphabets and the Option key of a Mac.
function buttonFor(event) {
  const place = event.code.replace(/^(Key|Digit)/, "").replace("Equal", "+").replace("Minus", "-");
  const buttons = [...document.querySelectorAll("[data-key]")];
  const find = (key) => buttons.find((button) => button.dataset.key === key.toLowerCase());
  return find(event.key) ?? (/^[a-z]$/i.test(event.key) ? null : find(place));
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.isComposing) return;
  let action;
  if (event.key === "Enter" && event.repeat) action = () => {};
  else if (search?.value && event.target === search && !event.altKey) action = searchAction(event.key);
  else if (PAN[event.key] && !event.altKey) action = () => viewer.pan(...PAN[event.key]);
  else if (event.key === "Escape") action = () => viewer.zoom(0);
  else if (event.altKey === Boolean(search)) {
    const button = buttonFor(event);
    if (button) action = () => (!event.repeat || button.id.startsWith("zoom")) && button.click();
  } else if (search && /^\S$/u.test(event.key)) search.focus();
  if (action) {
    event.preventDefault();
    action();
  }
});

// A renewal can change the case, so a touch on a button, which is about to answer, does not cause one.
for (const type of ["keydown", "pointerdown", "pointermove", "wheel", "focus"]) {
  addEventListener(type, (event) => {
    const answering = type.startsWith("pointer") && event.target.closest("button");
    if (!answering && Date.now() - lastRequest > RENEW_MS) resume();
  });
}
addEventListener("beforeunload", (event) => acting && event.preventDefault()); // an answer is not saved yet
setInterval(() => !state.current && !document.hidden && Date.now() - lastRequest > POLL_MS && resume(), 1000);
addEventListener("pagehide", () => fetch(`/${task}/leave`, { method: "POST", keepalive: true }));
addEventListener("pageshow", (event) => event.persisted && resume());
resume();
