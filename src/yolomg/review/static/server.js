// The review as the server last told it, and the edits that are on their way there.
"use strict";

const $ = (selector, within = document) => within.querySelector(selector);
const token = new URLSearchParams(location.search).get("token");
const address = (path, more = {}) => `${path}?${new URLSearchParams({ token, ...more })}`;
const announce = (name) => document.dispatchEvent(new Event(name));
const POLL_MS = 1500, PATIENCE_MS = 20_000;
const NO_SERVER = "The server does not answer. Run yolomg review again, and open its new address.";

// `saved` has the server's cards. `cards` is what the page shows: those, with the edits in `outbox` laid over them.
const board = { saved: new Map(), cards: new Map(), videos: new Map(), reviewed: [], losses: [], version: "" };
const link = { outbox: [], answers: 0, outcome: "", fault: "" };
let messageTimer;

function tell(text, isFault = false, seconds = isFault ? 10 : 6) {
  Object.assign($("#message"), { textContent: text, title: text, className: isFault ? "fault" : "" });
  clearTimeout(messageTimer);
  if (text) messageTimer = setTimeout(() => tell(""), 1000 * seconds);
}

async function ask(path, more, options) {
  const response = await fetch(address(path, more), options).catch(() => {
    throw new Error(NO_SERVER);
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

function apply(changes, cards) {
  for (const [id, card] of Object.entries(changes)) card ? cards.set(id, card) : cards.delete(id);
}

function publish() {
  board.cards = new Map(board.saved);
  for (const edit of link.outbox) apply(edit.changes, board.cards);
  announce("cards");
}

async function reload() {
  const answers = link.answers;
  const response = await ask("board", { known: board.version }, { signal: AbortSignal.timeout(PATIENCE_MS) });
  const { cards, videos, ...rest } = await response.json();
  if (!cards || answers !== link.answers) return; // An edit's answer that came meanwhile may be newer than this one.
  if (rest.losses.length > board.losses.length) link.outcome = "";
  Object.assign(board, rest);
  board.saved = new Map(cards.map((card) => [card.id, card]));
  board.videos = new Map(videos.map((video) => [video.key, video]));
  publish(), announce("boxes");
}

async function poll() {
  const fault = await reload().then(() => "", (error) => error.message);
  if (fault !== link.fault) (link.fault = fault), announce("link");
  setTimeout(poll, POLL_MS);
}

async function post(edit) {
  try {
    const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify({ id: edit.id, ...edit.body }) };
    const answer = await (await ask(edit.action, {}, options)).json();
    apply(answer.cards, board.saved);
    Object.assign(board, { reviewed: answer.reviewed, version: answer.before === board.version ? answer.version : "" });
    if (link.outcome !== "Not saved") link.outcome = "Saved";
  } catch (error) {
    edit.hasFailed = true;
    link.outcome = "Not saved";
    board.version = "";
    tell(`Not saved. ${error.message}`, true);
  }
  link.answers += 1;
  link.outbox = link.outbox.filter((other) => other !== edit);
  publish(), announce("boxes");
  if (!board.version && !link.outbox.length) reload().catch(() => {});
}

// An edit shows at once, and disappears if it is refused. Edits reach the server in their order, except that
// following a drone takes long, and so holds up only the edits of that drone's track.
function send(edit) {
  const shares = (other) => Object.keys(edit.changes).some((id) => id in other.changes);
  const earlier = link.outbox.filter((other) => !other.isSlow || shares(other));
  if (!link.outbox.length) link.outcome = "";
  edit.isSlow = edit.action === "follow" || earlier.some((other) => other.isSlow);
  edit.done = Promise.all(earlier.map((other) => other.done)).then(() => post(edit));
  link.outbox.push(edit);
  publish();
}

addEventListener("beforeunload", (event) => link.outbox.length && event.preventDefault());
