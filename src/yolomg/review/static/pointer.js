// What the pointer does in the whole frame. It always means the frame in the picture, and never one that is loading.
"use strict";

const DRAG_PX = 4, REACH_PX = 6;
const middleOf = (box) => [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2];
const holds = (box, point, margins = [0, 0]) => point.every((value, axis) => value >= box[axis] - margins[axis] && value <= box[axis + 2] + margins[axis]);

// Of the boxes that `touches` accepts, the one with the nearest centre gives its card, unless the chosen track has one.
function cardAt(point, touches, preferred) {
  const gap = ({ box }) => Math.hypot(...middleOf(box).map((value, axis) => value - point[axis]));
  const cards = boxesShown().filter(({ box }) => touches(box)).sort((a, b) => gap(a) - gap(b)).map(({ card }) => card);
  return cards.find((card) => card.id === preferred) ?? cards[0];
}

function clickAt(point) {
  const card = cardAt(point, (box) => holds(box, point, scales().map((scale) => REACH_PX / scale)));
  if (card) goToCards([card], view.drawn);
  else if (holds([0, 0, ...view.video.size], point)) follow(view.video, view.drawn, [...point, ...point]);
}

// A box corrects the track whose target it is on, or else adds one. With Shift, it is the chosen track's wherever it is.
function drawAt(drawn, isForced) {
  const isOnIt = (box) => holds(box, middleOf(drawn)) || holds(drawn, middleOf(box));
  const [card] = isForced ? chosenCards() : [cardAt(middleOf(drawn), isOnIt, wall.current)];
  if (card) correct(card, view.drawn, drawn);
  else if (!isForced) follow(view.video, view.drawn, drawn);
}

canvas.onpointerdown = (down) => {
  if (!view.picture) return;
  const isPanning = down.button > 0 || down.altKey, pointOf = (event) => toVideo([event.offsetX, event.offsetY]);
  const start = pointOf(down), { video, drawn: frame } = view;
  Object.assign(view, { playing: false, follows: false, isHeld: true });
  goTo(frame);
  canvas.setPointerCapture(down.pointerId);
  canvas.onpointermove = (move) => {
    const end = pointOf(move), corner = (outermost) => start.map((value, axis) => outermost(value, end[axis]));
    if (isPanning) view.centre = view.centre.map((value, axis) => value + start[axis] - end[axis]);
    else if (view.dragged || Math.hypot(move.x - down.x, move.y - down.y) > DRAG_PX) view.dragged = [...corner(Math.min), ...corner(Math.max)];
    draw();
  };
  canvas.onpointerup = canvas.onpointercancel = (up) => {
    const { dragged } = view, isMeant = up.type === "pointerup" && !isPanning && view.video === video && view.drawn === frame;
    canvas.onpointermove = canvas.onpointerup = canvas.onpointercancel = null;
    Object.assign(view, { dragged: null, isHeld: false });
    if (isMeant) dragged ? drawAt(dragged, down.shiftKey) : clickAt(start);
    draw();
  };
};
canvas.oncontextmenu = (event) => event.preventDefault();
canvas.addEventListener("wheel", (event) => (event.preventDefault(), zoomBy(1.002 ** -event.deltaY, [event.offsetX, event.offsetY])), { passive: false });
