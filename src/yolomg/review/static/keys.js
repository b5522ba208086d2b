// The keys, and the bar that shows them. Each row has the keys' names, what they do, and the action.
"use strict";

const arrow = (key, before, after) => (key === after) - (key === before);

const onCurrent = (action) => () => (select([]), chosenCards().forEach(action));

function removeChosen() {
  const cards = chosenCards();
  if (cards.length) remove(cards);
}

const EVERYWHERE = [
  ...VERDICTS.map((verdict, place) => ({ keys: [verdict[0], `${place + 1}`], shown: verdict[0].toUpperCase(), title: verdict, style: verdict, action: () => give(verdict) })),
  { keys: ["x", "0"], shown: "X", title: "unsure", action: () => give(null) },
  { keys: ["u", "z"], shown: "U", title: "undo", action: (_, shift) => (shift ? takeBack("redo", "undo") : takeBack("undo", "redo")) },
  { keys: ["r"], shown: "R", title: "redo", action: () => takeBack("redo", "undo") },
  { keys: ["j"], shown: "J", title: "join", action: onCurrent((card) => join(card, view.video ? view.frame : undefined)) },
  { keys: ["delete", "backspace"], shown: "Del", title: "remove", action: removeChosen },
];

const ON_THE_WALL = [
  { keys: ["arrowleft", "arrowright", "arrowup", "arrowdown"], shown: "← →", title: "move", isHint: true, action: (key, shift) => moveBy(arrow(key, "arrowleft", "arrowright"), arrow(key, "arrowup", "arrowdown"), shift) },
  { keys: [], shown: "Shift", title: "select a run", isHint: true },
  { keys: [" "], shown: "Space", title: "select", action: () => (toggle(wall.current), moveBy(1, 0)) },
  { keys: ["a"], shown: "A", title: "select the rest", action: () => select(wall.shown.filter(isLeft)) },
  { keys: ["escape"], shown: "Esc", title: "none", action: () => select([]) },
  { keys: ["enter"], shown: "Enter", title: "open", action: () => openViewer(wall.current) },
];

const IN_THE_FRAME = [
  { keys: ["arrowleft", "arrowright"], shown: "← →", title: "step", isHint: true, action: (key, shift) => ((view.playing = false), goTo(view.frame + arrow(key, "arrowleft", "arrowright") * (shift ? 10 : 1))) },
  { keys: ["[", "]"], shown: "[ ]", title: "its ends", isHint: true, action: (key) => wall.current && goTo(board.cards.get(wall.current).frames[+(key === "]")]) },
  { keys: [" "], shown: "Space", title: "play", action: play },
  { keys: ["+", "=", "-"], shown: "+ −", title: "zoom", isHint: true, action: (key) => ((view.follows = true), zoomBy(key === "-" ? 1 / 1.6 : 1.6)) },
  { keys: ["s"], shown: "S", title: "split here", action: onCurrent((card) => split(card, view.frame)) },
  { keys: [], shown: "Click", title: "add a drone", isHint: true },
  { keys: [], shown: "Drag", title: "add or correct a box", isHint: true },
  { keys: [], shown: "Shift drag", title: "put this track there", isHint: true },
  { keys: [], shown: "Right drag", title: "pan", isHint: true },
  { keys: ["escape", "enter"], shown: "Esc", title: "back", action: closeViewer },
];

const keysNow = () => [...EVERYWHERE, ...(view.video ? IN_THE_FRAME : ON_THE_WALL)];

function showKeys() {
  $("#keys").replaceChildren(...keysNow().map(({ shown, title, style = "", isHint, action }) => {
    const element = Object.assign(document.createElement(isHint ? "span" : "button"), { className: style });
    element.append(Object.assign(document.createElement("kbd"), { textContent: shown }), title);
    if (!isHint) element.onclick = () => (element.blur(), action());
    return element;
  }));
}

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase(), row = keysNow().find(({ keys }) => keys.includes(key));
  const isTheBrowsers = event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z");
  const isAControls = event.target.matches("button") && ["enter", " "].includes(key);
  if (!row || isTheBrowsers || isAControls) return;
  event.preventDefault();
  if (event.target.matches("select")) event.target.blur(); // Alt and the down arrow open a list from the keyboard.
  if (!event.repeat || !EVERYWHERE.includes(row)) row.action(key, event.shiftKey); // A key that is held judges only once.
});

document.addEventListener("keys", showKeys);
showKeys();
poll();
