// The whole frame, with its tracks, a scrubber and a zoom.
"use strict";

const BLOCK_FRAMES = 300;
const MOST_ZOOM = 40, MARGIN_PX = 3;
// The server gives each box the role that it has in the dataset. These are the words and the dashes of some.
const ROLES = { doubtful: ["doubtful, so excused", [5, 4]], unjudged: ["", [5, 4]], double: ["double, so left out", [1, 4]] };
const canvas = $("canvas"), slider = $("#scrubber input");
// `frame` is the one asked for, and `drawn` the one in `picture` and `boxes`. `centre` is in the video's pixels.
// While the pointer is down, `isHeld` keeps a late picture from replacing the one that it points into.
const view = { video: null, frame: 0, drawn: -1, picture: null, boxes: [], dragged: null, isHeld: false, zoom: 1, centre: [0, 0], follows: true, playing: false, loading: false, blocks: new Map() };

// Returns the card, the corners and the role of each box in the picture, with those that were drawn but not yet saved.
function boxesShown() {
  const sketched = link.outbox.flatMap(madeBy).map(({ id }) => board.cards.get(id)).filter((card) => card?.video === view.video.key && card.sketch?.frame === view.drawn);
  const boxes = new Map([...view.boxes, ...sketched.map((card) => [card.id, card.sketch.box])]);
  return [...boxes].filter(([id]) => board.cards.has(id)).map(([id, box]) => ({ card: board.cards.get(id), box: box.slice(0, 4), role: box[4] }));
}

// Screen pixels for each of the video's, across and down.
function scales() {
  const [width, height] = view.video.size, fit = Math.min(canvas.clientWidth / width / view.video.aspect, canvas.clientHeight / height);
  return [fit * view.zoom * view.video.aspect, fit * view.zoom];
}

const toScreen = (point) => point.map((value, axis) => (value - view.centre[axis]) * scales()[axis] + [canvas.clientWidth, canvas.clientHeight][axis] / 2);
const toVideo = (point) => point.map((value, axis) => (value - [canvas.clientWidth, canvas.clientHeight][axis] / 2) / scales()[axis] + view.centre[axis]);

function outline(pen, box, colour, width, dashes = [], label = "") {
  const [[x1, y1], [x2, y2]] = [toScreen(box.slice(0, 2)), toScreen(box.slice(2))];
  const rectangle = [x1 - MARGIN_PX, y1 - MARGIN_PX, x2 - x1 + 2 * MARGIN_PX, y2 - y1 + 2 * MARGIN_PX], corner = [x1 - MARGIN_PX, y1 - MARGIN_PX - 6];
  const style = getComputedStyle(document.documentElement).getPropertyValue(`--${colour}`);
  Object.assign(pen, { strokeStyle: "#000a", fillStyle: style, lineWidth: 4, lineJoin: "round" });
  pen.setLineDash([]), pen.strokeText(label, ...corner), pen.fillText(label, ...corner);
  pen.setLineDash(dashes), pen.strokeRect(...rectangle);
  Object.assign(pen, { strokeStyle: style, lineWidth: width }).strokeRect(...rectangle);
}

function markScrubber(card) {
  const share = (frame) => `${(100 * frame) / Math.max(view.video.frames - 1, 1)}%`;
  const kinds = card ? { track: [card.frames], doubtful: card.doubtful, double: card.doubles, drawn: card.drawn?.map((frame) => [frame, frame]) } : {};
  $("#extent").replaceChildren(...Object.entries(kinds).flatMap(([kind, stretches = []]) => stretches.map(([first, last]) => {
    const mark = Object.assign(document.createElement("div"), { className: kind, title: `${kind}: frames ${first} to ${last}` });
    Object.assign(mark.style, { left: share(first), width: share(last - first) });
    return mark;
  })));
}

function describe(card) {
  const model = card && (card.added ? "missed it" : `${opinionOn(card)}, ${beliefIn(card)}`);
  const facts = card ? [`the model: ${model}`, `you: ${card.verdict ?? "not yet judged"}`, exceptionsIn(card)] : ["no track is chosen"];
  const standing = board.reviewed.includes(view.video.key) ? "" : "this video is not in the dataset yet";
  $("#about bdi").textContent = $("#about .name").title = card ? titleOf(card) : view.video.name;
  $("#about .facts").textContent = [`Frame ${view.frame} of ${view.video.frames}`, `zoom ${view.zoom.toFixed(1)}`, ...facts, standing].filter(Boolean).join(" · ");
}

function draw() {
  if (!view.video) return;
  const boxes = boxesShown(), chosen = board.cards.get(wall.current), own = boxes.find(({ card }) => card === chosen)?.box;
  if (own && view.follows) view.centre = [(own[0] + own[2]) / 2, (own[1] + own[3]) / 2];
  view.centre = view.centre.map((value, axis) => {
    const side = view.video.size[axis], half = Math.min([canvas.clientWidth, canvas.clientHeight][axis] / scales()[axis], side) / 2;
    return Math.min(Math.max(value, half), side - half);
  });
  [canvas.width, canvas.height] = [canvas.clientWidth * devicePixelRatio, canvas.clientHeight * devicePixelRatio];
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  if (view.picture) pen.drawImage(view.picture, ...toScreen([0, 0]), ...view.video.size.map((side, axis) => side * scales()[axis]));
  pen.font = "600 13px system-ui, sans-serif";
  for (const { card, box, role } of boxes) {
    const [words, dashes] = ROLES[role] ?? [], label = [card.number && `#${card.number}`, card.verdict, words && `(${words})`];
    outline(pen, box, card === chosen ? "chosen" : (card.verdict ?? "text"), card === chosen ? 2 : 1.2, dashes, label.filter(Boolean).join(" "));
  }
  if (view.dragged) outline(pen, view.dragged, "focus", 1);
  describe(chosen), markScrubber(chosen);
  canvas.dataset.frame = view.drawn;
}

// One frame is fetched at a time, and then the latest that was asked for, so that scrubbing builds no queue.
async function load() {
  if (view.loading) return;
  view.loading = true;
  while (view.video && (view.drawn !== view.frame || !view.blocks.has(Math.floor(view.frame / BLOCK_FRAMES)))) {
    const { video, frame, blocks } = view, block = Math.floor(frame / BLOCK_FRAMES), started = performance.now();
    let picture = null;
    try {
      if (!blocks.has(block)) blocks.set(block, {}), blocks.set(block, await (await ask(`boxes/${video.key}/${block}`)).json());
      picture = await createImageBitmap(await (await ask(`frame/${video.key}/${frame}`)).blob());
    } catch (error) {
      view.playing = false, tell(error.message, true);
    }
    if (video !== view.video || (view.isHeld && frame !== view.frame)) continue;
    view.picture?.close();
    const boxes = Object.entries(blocks.get(block)).filter(([, some]) => some[frame]).map(([id, some]) => [id, some[frame]]);
    Object.assign(view, { picture, boxes, drawn: frame }), draw();
    if (view.playing) await new Promise((resolve) => setTimeout(resolve, 1000 / video.fps - (performance.now() - started)));
    view.playing &&= view.video === video && view.frame < video.frames - 1;
    if (view.playing) slider.value = view.frame += 1;
  }
  view.loading = false;
}

function goTo(frame) {
  slider.value = view.frame = Math.min(Math.max(frame, 0), view.video.frames - 1);
  draw(), load();
}

function showVideo(key) {
  const video = board.videos.get(key);
  if (key !== view.video?.key) Object.assign(view, { video, drawn: -1, picture: null, boxes: [], blocks: new Map(), centre: video.size.map((side) => side / 2) });
  view.playing = false;
  $("#viewer").hidden = false;
  slider.max = video.frames - 1;
  announce("keys");
}

// Without a `frame`, it goes to the middle of the track.
function openViewer(id, frame) {
  const card = board.cards.get(id);
  if (!card) return;
  showVideo(card.video);
  view.follows = frame === undefined;
  goTo(frame ?? Math.floor((card.frames[0] + card.frames[1]) / 2));
}

function closeViewer() {
  Object.assign(view, { video: null, playing: false });
  $("#viewer").hidden = true;
  announce("keys");
  loadLoops();
}

function zoomBy(factor, about) {
  const fixed = about && toVideo(about);
  view.zoom = Math.min(Math.max(view.zoom * factor, 1), MOST_ZOOM);
  if (fixed) Object.assign(view, { follows: false, centre: view.centre.map((value, axis) => value + fixed[axis] - toVideo(about)[axis]) });
  draw();
}

function play() {
  if ((view.playing = !view.playing)) goTo(view.frame < view.video.frames - 1 ? view.frame + 1 : 0);
}

slider.oninput = () => ((view.playing = false), goTo(slider.valueAsNumber));
new ResizeObserver(draw).observe(canvas);
document.addEventListener("cards", draw);
document.addEventListener("boxes", () => view.video && ((view.blocks = new Map()), load()));
$("#cards").ondblclick = (event) => openViewer(event.target.closest(".card")?.dataset.id);
$("#watch").onclick = () => {
  const key = $("#video").value || board.cards.get(wall.current)?.video || [...board.videos.keys()][0];
  $("#watch").blur(), moveTo(null), showVideo(key);
  view.zoom = 1;
  goTo(0);
};
