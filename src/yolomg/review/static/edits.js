// What a person can do to tracks. Each edit names the tracks and the versions that were on the page at that moment,
// and moves the cursor at once. No answer from the server ever moves it, so a key means the same on a slow line.
"use strict";

const past = { undo: [], redo: [] }; // These are this tab's own edits, so that it can take back no other's.
const newId = () => [...crypto.getRandomValues(new Uint8Array(6))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
const versionsOf = (cards) => Object.fromEntries(cards.map((card) => [card.id, card.version]));
const byTime = (a, b) => a.frames[0] - b.frames[0];

// `changes` has each card as it is expected to become, or null for one that goes.
function submit(id, action, body, changes, stack) {
  const before = Object.fromEntries(Object.keys(changes).map((key) => [key, board.cards.get(key) ?? null]));
  const edit = { id, action, body, changes, before };
  stack.push(edit);
  send(edit);
  reveal(madeBy(edit).map((card) => card.id).filter((key) => !before[key]));
  return edit;
}

// `expect` gets the edit's id, after which the server names new tracks, and returns the cards that replace `cards`.
function change(action, cards, body, expect) {
  const id = newId(), changes = Object.fromEntries(cards.map((card) => [card.id, null]));
  for (const card of expect(id)) changes[card.id] = { ...card, version: id };
  past.redo = [];
  return submit(id, action, { ids: cards.map((card) => card.id), seen: versionsOf(cards), ...body }, changes, past.undo);
}

const madeBy = (edit) => Object.values(edit.changes).filter(Boolean).sort(byTime);
const reshaped = (card, fields) => ({ ...card, isForeseen: true, doubtful: [], doubles: [], ...fields });

function judge(cards, verdict) {
  change("judge", cards, { verdict }, () => cards.map((card) => ({ ...card, verdict })));
}

function split(card, frame) {
  if (frame <= card.frames[0] || frame > card.frames[1]) return tell("A track can be split only after its first frame, and up to its last.", true);
  const spans = [[card.frames[0], frame - 1], [frame, card.frames[1]]], like = { origin: "split", verdict: null, whole: card.whole || card.id };
  const edit = change("split", [card], { frame }, (id) => spans.map((frames, place) => reshaped(card, { ...like, id: `${id}-${place}`, frames })));
  goToCards(madeBy(edit), frame - 1);
  tell(`Split before frame ${frame}. Judge this first part, and then the second. J joins them again.`);
}

// It joins the part with its neighbour on the side that is nearer to `frame`, or else with the next part.
function join(card, frame = card.frames[1]) {
  const parts = [...board.cards.values()].filter((other) => card.whole && other.whole === card.whole).sort(byTime);
  const place = parts.indexOf(card), gap = (part) => Math.min(...part.frames.map((end) => Math.abs(end - frame)));
  const [other] = [parts[place + 1], parts[place - 1]].filter(Boolean).sort((a, b) => gap(a) - gap(b));
  if (!other) return tell("This track has no other part to be joined with.", true);
  const both = [card, other].sort(byTime), frames = [both[0].frames[0], both[1].frames[1]];
  const verdict = card.verdict === other.verdict ? card.verdict : null;
  goToCards(madeBy(change("join", both, {}, (id) => [reshaped(card, { id: `${id}-0`, frames, verdict })])), frame);
  tell(verdict ? "Joined the two parts." : "Joined the two parts. Judge the track that they make.");
}

function remove(cards) {
  if (!cards.every((card) => card.added)) return tell("Only a track that you added can be removed. Judge the model's to be nothing, with N.", true);
  change("remove", cards, {}, () => []);
  tell("Removed. U brings it back.");
}

function correct(card, frame, box) {
  const frames = [Math.min(card.frames[0], frame), Math.max(card.frames[1], frame)];
  goToCards(madeBy(change("correct", [card], { frame, box }, () => [reshaped(card, { frames, sketch: { frame, box } })])), frame);
  tell(`Corrected the box in frame ${frame}, and fitted the others to it.`);
}

// A click's box has no area.
async function follow(video, frame, box) {
  const place = { video: video.key, frames: [frame, frame], seconds: [frame / video.fps, frame / video.fps], sketch: { frame, box } };
  const card = { number: null, size: 0, confidence: 0, model: "", origin: "click", added: true, verdict: "drone" };
  const edit = change("follow", [], { video: video.key, frame, box }, (id) => [reshaped(card, { ...place, id: `${id}-0` })]);
  goToCards(madeBy(edit), frame);
  tell("Following it both ways…", false, 600);
  await edit.done;
  if (edit.hasFailed) return;
  const [first, last] = board.saved.get(`${edit.id}-0`)?.frames ?? [frame, frame];
  tell(first < last ? `Followed from frame ${first} to ${last}, as a drone. Drag to correct its box, or remove it with Delete.` : "It could not be followed from there. Go to other frames, and drag its box with Shift held.", false, 10);
}

// A redo is the undoing of an undo.
function takeBack(name, other) {
  const edit = past[name].pop();
  if (!edit) return tell(`This tab has nothing to ${name}.`);
  if (edit.hasFailed) return tell(`That change was not saved, so there was nothing to ${name}.`);
  const cards = madeBy(submit(newId(), "undo", { event: edit.id }, edit.before, past[other]));
  select([]), goToCards(cards);
  tell(`${name === "undo" ? "Undid" : "Redid"} the last change${cards.length === 1 ? ` to ${titleOf(cards[0])}` : cards.length ? ` to ${cards.length} tracks` : ""}.`);
}

function goToCards(cards, frame) {
  const shown = new Set(wall.shown);
  reveal(cards.map((card) => card.id).filter((id) => !shown.has(id)));
  if (!cards.length) return;
  moveTo(cards[0].id);
  if (view.video) openViewer(cards[0].id, frame);
}

// Returns the cards that a key is meant for. A selected one that another tab has changed since is left out.
function chosenCards() {
  const current = board.cards.get(wall.current), isSelection = !view.video && wall.selected.size;
  if (!isSelection && !current) tell(view.video ? "No track is chosen. Click on its box." : "No track is chosen. Click on a card, or use the arrows.");
  if (!isSelection) return current ? [current] : [];
  const cards = [...wall.selected].filter(([id, version]) => board.cards.get(id)?.version === version).map(([id]) => board.cards.get(id));
  const changed = wall.selected.size - cards.length;
  if (changed) tell(`Left alone ${changed} selected track(s), which another tab has changed meanwhile.`, true);
  select([]);
  return cards;
}

// The cursor always leaves the judged cards, so that the next key cannot overwrite this one unnoticed.
function give(verdict) {
  const cards = chosenCards(), given = new Set(cards.map((card) => card.id));
  if (!cards.length) return;
  judge(cards, verdict);
  const isOpen = (id) => !given.has(id) && (!view.video || board.cards.get(id).video === view.video.key);
  const later = wall.shown.slice(wall.shown.findLastIndex((id) => given.has(id)) + 1).filter(isOpen);
  const isRevising = !view.video && cards.every((card) => card.verdict);
  moveTo(later.find(isLeft) ?? (isRevising ? later[0] : wall.shown.filter(isOpen).find(isLeft)));
  if (view.video) wall.current ? openViewer(wall.current) : draw();
}
