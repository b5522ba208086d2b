// The wall of cards. Names come from users' files, so they are only ever set as text.
"use strict";

const VERDICTS = ["drone", "bird", "nothing"];
const PAGE = 96;
const LOADING_AT_ONCE = 3; // A browser has six connections to a server, and a verdict must never wait for one.

const wall = { shown: [], built: 0, current: null, anchor: null, selected: new Set(), elements: new Map() };
const loops = { near: new Set(), loading: 0 };

function clock(seconds) {
  const parts = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60, Math.floor(seconds) % 60];
  return parts.slice(parts[0] ? 0 : 1).map((part, place) => String(part).padStart(place ? 2 : 1, "0")).join(":");
}

function titleOf(card) {
  return board.videos.get(card.video).name + (card.number ? ` #${card.number}` : "");
}

function opinionOn(card) {
  return card.origin === "click" ? "Added by you" : card.model || (card.confidence >= board.threshold ? "reported" : "doubtful");
}

function paint(id) {
  const element = wall.elements.get(id), card = board.cards.get(id);
  if (!element || !card) return;
  element.className = ["card", card.verdict, id === wall.current && "current"].filter(Boolean).join(" ");
  element.setAttribute("aria-selected", wall.selected.has(id));
  $(".stamp", element).textContent = card.verdict ?? "";
}

function elementFor(id) {
  if (!wall.elements.has(id)) {
    const card = board.cards.get(id), element = $("#card").content.firstElementChild.cloneNode(true);
    const length = card.seconds[1] - card.seconds[0] + 1 / board.videos.get(card.video).fps;
    element.dataset.id = id;
    $(".says", element).textContent = opinionOn(card) + (card.origin === "split" ? ", a part" : "") + (card.origin === "model" && card.model ? "?" : "");
    $(".says", element).classList.add(card.model || "none");
    $(".belief", element).textContent = card.origin === "click" ? "" : card.confidence.toFixed(2);
    $(".model", element).title = "The model's verdict, and its belief that this is a drone";
    $(".name", element).textContent = $(".name", element).title = titleOf(card);
    $(".facts", element).textContent = `${clock(card.seconds[0])} · ${length.toFixed(length < 100 ? 1 : 0)} s · ${Math.round(card.size)} px`;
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

// Those in sight come first, from the top down.
function loadLoops() {
  const turn = (element) => element.offsetTop + 1e7 * (element.getBoundingClientRect().bottom < 0);
  const waiting = [...loops.near].filter((element) => !element.dataset.asked && element.isConnected);
  const room = $("#viewer").hidden ? LOADING_AT_ONCE - loops.loading : 0;
  for (const element of waiting.sort((a, b) => turn(a) - turn(b)).slice(0, room)) {
    const image = $("img", element);
    element.dataset.asked = loops.loading += 1;
    image.onload = image.onerror = (event) => {
      loops.loading -= 1;
      if (event.type === "error") image.removeAttribute("src"), image.parentNode.classList.add("broken");
      loadLoops();
    };
    image.src = address(`loop/${element.dataset.id}`);
  }
}

function buildTo(count) {
  const ids = wall.shown.slice(wall.built, count);
  $("#cards").append(...ids.map(elementFor));
  wall.built += ids.length;
}

function passesFilter(card) {
  const [field, value] = $("#filter").value.split(" "), video = $("#video").value;
  return (!video || card.video === video) && (field === "all" || (field === "left" ? !card.verdict : card[field] === value));
}

// With `keep`, cards stay where they are even if they no longer pass the filter, so that nothing moves under the eye.
function show(keep) {
  const staying = keep ? wall.shown.filter((id) => board.cards.has(id)) : [], isStaying = new Set(staying);
  const added = [...board.cards.values()].filter((card) => !isStaying.has(card.id) && passesFilter(card));
  const place = Math.max(wall.shown.indexOf(wall.current), 0), count = Math.max(keep ? wall.built : 0, PAGE);
  const own = keep ? added.filter((card) => card.origin !== "model").sort((a, b) => a.frames[0] - b.frames[0]) : [];
  staying.splice(place, 0, ...own.map((card) => card.id));
  const shown = [...staying, ...added.filter((card) => !own.includes(card)).map((card) => card.id)];
  if (shown.join() !== wall.shown.join()) {
    Object.assign(wall, { shown, built: 0 });
    $("#cards").replaceChildren();
    buildTo(count);
  }
  wall.selected = new Set(keep ? shown.filter((id) => wall.selected.has(id)) : []);
  if (!keep) $("main").scrollTop = 0;
  if (!keep || !shown.includes(wall.current)) moveTo(keep ? shown[Math.min(place, shown.length - 1)] : (shown.find(isLeft) ?? shown[0]));
  wall.elements.forEach((_, id) => paint(id));
  tally();
}

const isLeft = (id) => !board.cards.get(id).verdict;

function moveTo(id, extend = false) {
  const before = wall.current, place = wall.shown.indexOf(id);
  wall.current = id ?? null;
  if (extend) {
    const ends = [wall.shown.indexOf((wall.anchor ??= before)), place].sort((a, b) => a - b);
    select(wall.shown.slice(Math.max(ends[0], 0), ends[1] + 1));
  } else wall.anchor = null;
  buildTo(place + PAGE / 2);
  paint(before), paint(id);
  wall.elements.get(id)?.scrollIntoView({ block: "nearest" });
}

function moveBy(columns, rows, extend) {
  const across = getComputedStyle($("#cards")).gridTemplateColumns.split(" ").length;
  const place = wall.shown.indexOf(wall.current) + columns + rows * across;
  moveTo(wall.shown[Math.min(Math.max(place, 0), wall.shown.length - 1)], extend);
}

function select(ids) {
  const before = wall.selected;
  wall.selected = new Set(ids);
  [...before, ...ids].forEach(paint);
  tally();
}

function toggle(id) {
  if (id) select(wall.selected.has(id) ? [...wall.selected].filter((other) => other !== id) : [...wall.selected, id]);
}

function tally() {
  const counts = { drone: 0, bird: 0, nothing: 0, null: 0 }, total = board.cards.size;
  for (const card of board.cards.values()) counts[card.verdict] += 1;
  const chosen = wall.selected.size ? `${wall.selected.size.toLocaleString("en")} selected · ` : "";
  $("#count").textContent = `${chosen}${counts.null.toLocaleString("en")} left of ${total.toLocaleString("en")}`;
  for (const verdict of VERDICTS) $(`#bar .${verdict}`).style.width = `${(100 * counts[verdict]) / (total || 1)}%`;
  advise(counts.null);
}

function advise(left) {
  const parts = [], say = (tag, text) => parts.push(Object.assign(document.createElement(tag), { textContent: text }));
  const missing = [...board.videos.values()].filter((video) => video.missing);
  if (missing.length) {
    say("h2", `${missing.length} of the ${board.videos.size} video(s) have been moved`);
    say("p", `One was at ${missing[0].missing}. Your verdicts are safe. To see the pictures, stop this server and name the folder that holds the videos now:`);
    say("code", `yolomg review ${board.folder} --data FOLDER`);
  }
  if (!board.cards.size) {
    say("h2", "There are no tracks to judge");
    if (board.hasRecords && board.linked) {
      say("p", "If a drone was missed, choose its video above, open it, and click on the drone. To bring in fainter tracks, predict again with a lower threshold:");
      say("code", `yolomg predict VIDEOS --out ${board.folder} --overwrite --confidence 0.2`);
    } else {
      say("p", board.hasRecords ? "These results were made with --no-link. Predict again without it:" : "These results are of a live source or an earlier release, or lack their hidden folder .records. Predict again, on files:");
      say("code", `yolomg predict VIDEOS --out ${board.folder} --overwrite`);
    }
  } else if (!wall.shown.length) say("p", "No track passes this filter.");
  else if (!left) {
    say("h2", "Every track has been judged");
    say("p", "To learn from your verdicts, run:");
    say("code", `yolomg adapt ${board.folder}`);
  }
  if (parts.map((part) => part.textContent).join("") !== $("#advice").textContent) $("#advice").replaceChildren(...parts);
  $("#advice").hidden = !parts.length;
}

// It shows at once, and is taken back if it cannot be saved.
function judge(ids, verdict) {
  const cards = ids.map((id) => board.cards.get(id)).filter(Boolean), before = cards.map((card) => card.verdict);
  if (!cards.length) return;
  for (const card of cards) card.verdict = verdict;
  act("judge", () => ({ ids: cards.map((card) => card.id), verdict })).then((saved) => {
    if (!saved) cards.forEach((card, place) => (card.verdict = before[place])), show(true);
  });
  const chosen = new Set(ids), last = wall.shown.findLastIndex((id) => chosen.has(id));
  select([]), ids.forEach(paint);
  if (verdict) moveTo(wall.shown.slice(last + 1).find(isLeft) ?? wall.shown.find(isLeft) ?? wall.shown[last] ?? wall.current);
}

// `cards` is the server's word on the tracks that an action touched. Returns those that are there, by time.
function takeIn(cards) {
  for (const [id, card] of Object.entries(cards ?? {})) card ? board.cards.set(id, card) : board.cards.delete(id);
  const touched = Object.values(cards ?? {}).filter(Boolean).sort((a, b) => a.frames[0] - b.frames[0]);
  show(true);
  if (wall.shown.includes(touched[0]?.id)) moveTo(touched[0].id);
  document.dispatchEvent(new Event("tracks"));
  return touched;
}

// A tab with nothing of its own left to undo goes on with the review's latest change, so it says what that was.
async function undo() {
  const cards = await act("undo", () => ({ event: board.events.pop() })), touched = takeIn(cards);
  if (cards) tell(`Undid the last change${touched.length === 1 ? ` to ${titleOf(touched[0])}` : touched.length ? ` to ${touched.length} tracks` : ""}.`);
  return touched;
}

document.addEventListener("board", () => {
  const chosen = $("#video").value, videos = [...board.videos.values()];
  if ($("#video").length !== videos.length + 1) {
    $("#video").replaceChildren(new Option("All videos", ""), ...videos.map((video) => new Option(video.name, video.key)));
    $("#video").value = board.videos.has(chosen) ? chosen : "";
  }
  $("#watch").hidden = !videos.length;
  show(wall.shown.length > 0);
  document.dispatchEvent(new Event("tracks"));
});

for (const filter of [$("#video"), $("#filter")]) filter.onchange = () => (filter.blur(), show(false));

$("#cards").onclick = (event) => {
  const id = event.target.closest(".card")?.dataset.id;
  if (!id) return;
  if (event.ctrlKey || event.metaKey) toggle(id);
  else if (!event.shiftKey) select([]);
  moveTo(id, event.shiftKey);
};

new IntersectionObserver(([more]) => more.isIntersecting && buildTo(wall.built + PAGE), { root: $("main"), rootMargin: "150% 0px" }).observe($("#more"));
