// The wall of cards, its filters and its cursor. Names come from users' files, so they are only ever set as text.
"use strict";

const VERDICTS = ["drone", "bird", "nothing"];
const PAGE = 96, LONGEST_NAME = 36;
const LOADING_AT_ONCE = 3; // A browser has six connections to a server, and a verdict must never wait for one.

// `current` is the track that keys act on, here and in the whole frame, and `place` is where the cursor last was.
// `selected` has the version that each selected track had when it was selected.
const wall = { shown: [], built: 0, current: null, place: 0, anchor: null, selected: new Map(), elements: new Map(), isNew: true };
const loops = { near: new Set(), loading: 0 };
const filters = new URLSearchParams(location.hash.slice(1)); // They are in the address, so that a reload keeps them.

function clock(seconds) {
  const parts = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60, Math.floor(seconds) % 60];
  return parts.slice(parts[0] ? 0 : 1).map((part, place) => String(part).padStart(place ? 2 : 1, "0")).join(":");
}

function titleOf(card) {
  return board.videos.get(card.video).name + (card.number ? ` #${card.number}` : "");
}

function opinionOn(card) {
  return card.added ? "Added by you" : card.model || (card.confidence >= board.threshold ? "reported" : "doubtful");
}

const beliefIn = (card) => (card.added ? "" : `${Math.round(100 * card.confidence)}% drone`);
const framesIn = (stretches = []) => stretches.reduce((sum, [first, last]) => sum + last - first + 1, 0);

// Says in how many frames the track does not count as its verdict says.
function exceptionsIn(card) {
  const doubtful = card.verdict === "drone" ? framesIn(card.doubtful) : 0, doubles = framesIn(card.doubles);
  return [doubtful && `${doubtful} frame(s) doubtful`, doubles && `${doubles} frame(s) double`].filter(Boolean).join(", ");
}

function paint(id) {
  const element = wall.elements.get(id), card = board.cards.get(id);
  if (!element || !card) return;
  element.className = ["card", card.verdict, id === wall.current && "current"].filter(Boolean).join(" ");
  element.setAttribute("aria-selected", wall.selected.has(id));
  if (element.card === card) return;
  element.card = card;
  const video = board.videos.get(card.video), length = card.seconds[1] - card.seconds[0] + 1 / video.fps;
  $(".stamp", element).textContent = card.verdict ?? "";
  $(".exceptions", element).textContent = exceptionsIn(card);
  $(".says", element).textContent = opinionOn(card) + (card.model ? "?" : "");
  $(".belief", element).textContent = beliefIn(card);
  $(".name bdi", element).textContent = $(".name", element).title = video.name;
  $(".number", element).textContent = [card.number && `#${card.number}`, card.origin === "split" && "part"].filter(Boolean).join(" ");
  $(".facts", element).textContent = card.isForeseen ? "…" : `${clock(card.seconds[0])} · ${length.toFixed(length < 100 ? 1 : 0)} s · ${Math.round(card.size)} px`;
}

function elementFor(id) {
  if (!wall.elements.has(id)) {
    const element = $("#card").content.firstElementChild.cloneNode(true);
    element.dataset.id = id;
    $(".says", element).classList.add(board.cards.get(id).model || "none");
    wall.elements.set(id, element);
    nearness.observe(element);
  }
  paint(id);
  return wall.elements.get(id);
}

const nearness = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) loops.near[isIntersecting ? "add" : "delete"](target);
  loadLoops();
}, { root: $("main"), rootMargin: "100% 0px" });

// A track has a loop once it is saved, and a new one when its boxes are corrected.
function loopOf(element) {
  const card = board.saved.get(element.dataset.id);
  return card && address(`loop/${card.id}`, { version: card.drawn?.length ? card.version : "" });
}

// Those in sight come first, from the top down.
function loadLoops() {
  const turn = (element) => element.offsetTop + 1e7 * (element.getBoundingClientRect().bottom < 0);
  const waiting = [...loops.near].filter((element) => element.isConnected && !$("img", element).onload && loopOf(element) && loopOf(element) !== element.asked);
  const room = $("#viewer").hidden ? LOADING_AT_ONCE - loops.loading : 0;
  for (const element of waiting.sort((a, b) => turn(a) - turn(b)).slice(0, room)) {
    const image = $("img", element);
    loops.loading += 1;
    image.onload = image.onerror = (event) => {
      loops.loading -= 1;
      image.onload = image.onerror = null;
      image.parentNode.classList.toggle("broken", event.type === "error");
      if (event.type === "error") image.removeAttribute("src"), (board.version = ""); // Its video may have been moved.
      loadLoops();
    };
    image.src = element.asked = loopOf(element);
  }
}

function buildTo(count) {
  const ids = wall.shown.slice(wall.built, count);
  $("#cards").append(...ids.map(elementFor));
  wall.built += ids.length;
}

function passesFilter(card) {
  const [field, value] = $("#filter").value.split(" "), video = $("#video").value;
  return !card.superseded && (!video || card.video === video) && (field === "all" || (field === "left" ? !card.verdict : card[field] === value));
}

function arrange(shown) {
  if (shown.join() === wall.shown.join()) return;
  const count = Math.max(wall.built, PAGE);
  Object.assign(wall, { shown, built: 0 });
  $("#cards").replaceChildren();
  buildTo(count);
}

// Cards stay where they are even if they no longer pass the filter, so that nothing moves under the eye.
function show() {
  const staying = wall.shown.filter((id) => board.cards.has(id)), isStaying = new Set(staying);
  const added = [...board.cards.values()].filter((card) => !isStaying.has(card.id) && passesFilter(card));
  arrange([...staying, ...added.map((card) => card.id)]);
  if (wall.isNew) moveTo(wall.shown.find(isLeft) ?? wall.shown[0]);
  else if (!board.cards.has(wall.current)) wall.current = null;
  else wall.place = wall.shown.indexOf(wall.current);
  wall.isNew = false;
  wall.elements.forEach((_, id) => paint(id));
  tally(), loadLoops();
}

// Puts these tracks where the cursor is, whatever the filters say.
function reveal(ids) {
  if (!ids.length) return;
  const coming = new Set(ids), others = wall.shown.filter((id) => !coming.has(id));
  arrange([...others.slice(0, wall.place), ...ids, ...others.slice(wall.place)]);
  tally();
}

const isLeft = (id) => !board.cards.get(id).verdict;

function moveTo(id, extend = false) {
  const before = wall.current, place = wall.shown.indexOf(id);
  Object.assign(wall, place < 0 ? { current: null } : { current: id, place });
  if (extend) {
    const ends = [wall.shown.indexOf((wall.anchor ??= before ?? id)), place].sort((a, b) => a - b);
    select(wall.shown.slice(Math.max(ends[0], 0), ends[1] + 1));
  } else wall.anchor = null;
  buildTo(place + PAGE / 2);
  paint(before), paint(id);
  wall.elements.get(id)?.scrollIntoView({ block: "nearest" });
}

// Without a cursor, the first arrow brings it back where it was.
function moveBy(columns, rows, extend) {
  const across = getComputedStyle($("#cards")).gridTemplateColumns.split(" ").length;
  const place = wall.current ? wall.shown.indexOf(wall.current) + columns + rows * across : wall.place;
  moveTo(wall.shown[Math.min(Math.max(place, 0), wall.shown.length - 1)], extend);
}

function select(ids) {
  const before = wall.selected;
  wall.selected = new Map(ids.map((id) => [id, before.get(id) ?? board.cards.get(id).version]));
  [...before.keys(), ...ids].forEach(paint);
  tally();
}

function toggle(id) {
  const ids = [...wall.selected.keys()];
  if (id) select(wall.selected.has(id) ? ids.filter((other) => other !== id) : [...ids, id]);
}

const shortened = (name) => (name.length > LONGEST_NAME ? `…${name.slice(1 - LONGEST_NAME)}` : name);

function listVideos() {
  const having = new Set([...board.cards.values()].map((card) => card.video));
  const options = [...board.videos.values()].map(({ name, key }) => Object.assign(new Option(shortened(name) + (having.has(key) ? "" : " (no tracks)"), key), { title: name }));
  const told = (some) => some.map((option) => option.value + option.text).join();
  options.unshift(new Option("All videos", ""));
  if (told(options) === told([...$("#video").options])) return;
  $("#video").replaceChildren(...options);
  $("#watch").hidden = !board.videos.size;
  for (const filter of [$("#video"), $("#filter")]) {
    filter.value = filters.get(filter.id);
    if (filter.selectedIndex < 0) filter.selectedIndex = 0;
  }
}

document.addEventListener("cards", () => (listVideos(), show()));

for (const filter of [$("#video"), $("#filter")]) {
  filter.onchange = () => {
    filters.set(filter.id, filter.value);
    history.replaceState(null, "", `#${filters}`);
    filter.blur();
    if (view.video) closeViewer();
    arrange([]);
    Object.assign(wall, { isNew: true, place: 0, selected: new Map() });
    $("main").scrollTop = 0;
    show();
  };
}

$("#cards").onclick = (event) => {
  const id = event.target.closest(".card")?.dataset.id;
  if (!id) return;
  if (event.ctrlKey || event.metaKey) toggle(id);
  else if (!event.shiftKey) select([]);
  moveTo(id, event.shiftKey);
};

new IntersectionObserver(([more]) => more.isIntersecting && buildTo(wall.built + PAGE), { root: $("main"), rootMargin: "150% 0px" }).observe($("#more"));
