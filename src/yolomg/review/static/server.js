// The review as the server last told it, and all that asks the server to change it.
"use strict";

const $ = (selector, within = document) => within.querySelector(selector);
const token = new URLSearchParams(location.search).get("token");
const address = (path, more = {}) => `${path}?${new URLSearchParams({ token, ...more })}`;
const POLL_MS = 1500;

const board = { cards: new Map(), videos: new Map(), version: "", unsaved: 0, events: [] };
let lastAction = Promise.resolve();
let messageTimer;

function tell(text, isFault = false, seconds = isFault ? 10 : 3) {
  Object.assign($("#message"), { textContent: text, hidden: !text, className: isFault ? "fault" : "" });
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => ($("#message").hidden = true), 1000 * seconds);
}

async function ask(path, more, options) {
  const response = await fetch(address(path, more), options).catch(() => {
    throw new Error("The server does not answer. Run yolomg review again, and open its new address.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

async function reload(known = "") {
  const version = board.version;
  const { cards, videos, ...rest } = await (await ask("board", { known })).json();
  // What was done here meanwhile is newer than this answer.
  if (!cards || board.unsaved || version !== board.version) return;
  Object.assign(board, rest);
  board.cards = new Map(cards.map((card) => [card.id, card]));
  board.videos = new Map(videos.map((video) => [video.key, video]));
  document.dispatchEvent(new Event("board"));
}

// Actions reach the server in their order. `body` is a function, since an undo must wait for the event that it undoes.
function act(action, body) {
  const isVerdict = action === "judge";
  board.unsaved += 1;
  $("#saved").textContent = "Saving";
  const post = async () => {
    const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body()) };
    const answer = await (await ask(action, {}, options)).json();
    if (action !== "undo") board.events.push(answer.event);
    board.version = answer.before === board.version ? answer.version : "";
    return answer.cards;
  };
  const fail = (error) => {
    tell(isVerdict ? `Not saved. ${error.message}` : error.message, true);
    board.version = "";
    return null;
  };
  lastAction = lastAction.then(post).catch(fail).then((cards) => {
    board.unsaved -= 1;
    if (!board.unsaved) $("#saved").textContent = cards ? "Saved" : isVerdict ? "Not saved" : "";
    return cards;
  });
  return lastAction;
}

setInterval(() => board.unsaved || document.hidden || reload(board.version).catch(() => {}), POLL_MS);
addEventListener("beforeunload", (event) => board.unsaved && event.preventDefault());
