// The whole frame, with its tracks, a scrubber and a zoom.
"use strict";

const BLOCK_FRAMES = 300;
const MOST_ZOOM = 40;
const canvas = $("canvas"), slider = $("#scrubber input");
// `frame` is the one asked for, and `drawn` the one in `picture`. `centre` is in the video's pixels.
const view = { video: null, id: null, frame: 0, drawn: -1, picture: null, zoom: 1, centre: [0, 0], follows: true, playing: false, loading: false, isBusy: false, blocks: new Map() };

const boxesIn = (frame) => Object.entries(view.blocks.get(Math.floor(frame / BLOCK_FRAMES)) ?? {}).flatMap(([id, boxes]) => (boxes[frame] && board.cards.has(id) ? [[id, boxes[frame]]] : []));

// Screen pixels for each of the video's, across and down.
function scales() {
  const [width, height] = view.video.size, fit = Math.min(canvas.clientWidth / width / view.video.aspect, canvas.clientHeight / height);
  return [fit * view.zoom * view.video.aspect, fit * view.zoom];
}

const toScreen = (point) => point.map((value, axis) => (value - view.centre[axis]) * scales()[axis] + [canvas.clientWidth, canvas.clientHeight][axis] / 2);
const toVideo = (point) => point.map((value, axis) => (value - [canvas.clientWidth, canvas.clientHeight][axis] / 2) / scales()[axis] + view.centre[axis]);

function draw() {
  if (!view.video) return;
  const boxes = boxesIn(view.drawn), own = boxes.find(([id]) => id === view.id)?.[1], card = board.cards.get(view.id);
  if (own && view.follows) view.centre = [(own[0] + own[2]) / 2, (own[1] + own[3]) / 2];
  view.centre = view.centre.map((value, axis) => {
    const side = view.video.size[axis], half = Math.min([canvas.clientWidth, canvas.clientHeight][axis] / scales()[axis], side) / 2;
    return Math.min(Math.max(value, half), side - half);
  });
  [canvas.width, canvas.height] = [canvas.clientWidth * devicePixelRatio, canvas.clientHeight * devicePixelRatio];
  const pen = canvas.getContext("2d"), style = getComputedStyle(document.documentElement);
  pen.scale(devicePixelRatio, devicePixelRatio);
  if (view.picture) pen.drawImage(view.picture, ...toScreen([0, 0]), ...view.video.size.map((side, axis) => side * scales()[axis]));
  pen.font = "600 13px system-ui, sans-serif";
  for (const [id, box] of boxes) {
    const [[x1, y1], [x2, y2]] = [toScreen(box.slice(0, 2)), toScreen(box.slice(2))], one = board.cards.get(id);
    const rectangle = [x1 - 6, y1 - 6, x2 - x1 + 12, y2 - y1 + 12], label = [one.number && `#${one.number}`, one.verdict].filter(Boolean).join(" ");
    const colour = style.getPropertyValue(`--${id === view.id ? "chosen" : (one.verdict ?? "text")}`);
    Object.assign(pen, { strokeStyle: "#000a", fillStyle: colour, lineWidth: 4 });
    pen.strokeRect(...rectangle), pen.strokeText(label, x1 - 6, y1 - 12), pen.fillText(label, x1 - 6, y1 - 12);
    Object.assign(pen, { strokeStyle: colour, lineWidth: id === view.id ? 2 : 1.2 });
    pen.strokeRect(...rectangle);
  }
  const opinion = card ? ` · the model: ${card.origin === "click" ? "missed it" : `${opinionOn(card)}, ${card.confidence.toFixed(2)}`} · you: ${card.verdict ?? "not yet judged"}` : "";
  $("#about strong").textContent = card ? titleOf(card) : view.video.name;
  $("#about span").textContent = `Frame ${view.frame} of ${view.video.frames} · zoom ${view.zoom.toFixed(1)}${opinion}`;
  const [first, last] = (card?.frames ?? [0, 0]).map((frame) => (100 * frame) / Math.max(view.video.frames - 1, 1));
  Object.assign($("#extent").style, { left: `${first}%`, width: `${last - first}%`, display: card ? "" : "none" });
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
    if (video !== view.video) continue;
    view.picture?.close();
    Object.assign(view, { picture, drawn: frame }), draw();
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

function openViewer(id, key = board.cards.get(id)?.video) {
  if (!board.videos.has(key)) return;
  const video = board.videos.get(key), card = board.cards.get(id);
  if (video.key !== view.video?.key) Object.assign(view, { video, drawn: -1, picture: null, blocks: new Map(), centre: video.size.map((side) => side / 2) });
  Object.assign(view, { id, follows: true, playing: false, zoom: card ? view.zoom : 1 });
  $("#viewer").hidden = false;
  slider.max = video.frames - 1;
  document.dispatchEvent(new Event("keys"));
  goTo(card ? Math.floor((card.frames[0] + card.frames[1]) / 2) : 0);
}

function closeViewer() {
  Object.assign(view, { video: null, playing: false });
  $("#viewer").hidden = true;
  document.dispatchEvent(new Event("keys"));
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

function choose(id) {
  view.id = id ?? null;
  if (wall.shown.includes(id)) moveTo(id);
  draw();
}

async function split() {
  const { id, drawn: frame } = view;
  const parts = id ? takeIn(await act("split", () => ({ ids: [id], frame }))) : [];
  if (parts.length) openViewer(parts[0].id), tell(`Split before frame ${frame}. Judge this first part, and then the second.`, false, 6);
}

async function clickAt(point) {
  const margins = scales().map((scale) => 6 / scale), { video, drawn: frame } = view;
  const hit = boxesIn(frame).find(([, box]) => point.every((value, axis) => value > box[axis] - margins[axis] && value < box[axis + 2] + margins[axis]));
  if (hit) return choose(hit[0]);
  if (!view.picture || view.isBusy || point.some((value, axis) => value < 0 || value > video.size[axis])) return;
  view.playing = false, view.isBusy = true, tell("Following it both ways…", false, 600);
  const [card] = takeIn(await act("follow", () => ({ video: video.key, frame, point })));
  view.isBusy = false;
  if (card) choose(card.id), tell(`Followed from frame ${card.frames[0]} to ${card.frames[1]}, as a drone. Check both ends, or undo with U.`, false, 6);
}

canvas.onpointerdown = (down) => {
  if (down.button) return;
  let hasMoved = false;
  canvas.setPointerCapture(down.pointerId);
  canvas.onpointermove = (move) => {
    hasMoved ||= Math.hypot(move.x - down.x, move.y - down.y) > 4;
    if (hasMoved) Object.assign(view, { follows: false, centre: view.centre.map((value, axis) => value - [move.movementX, move.movementY][axis] / scales()[axis]) }), draw();
  };
  canvas.onpointerup = (up) => {
    canvas.onpointermove = canvas.onpointerup = null;
    if (!hasMoved) clickAt(toVideo([up.offsetX, up.offsetY]));
  };
};
canvas.addEventListener("wheel", (event) => (event.preventDefault(), zoomBy(1.002 ** -event.deltaY, [event.offsetX, event.offsetY])), { passive: false });
slider.oninput = () => ((view.playing = false), goTo(slider.valueAsNumber));
new ResizeObserver(draw).observe(canvas);
document.addEventListener("tracks", () => view.video && ((view.blocks = new Map()), load()));
$("#cards").ondblclick = (event) => openViewer(event.target.closest(".card")?.dataset.id);
$("#watch").onclick = () => ($("#watch").blur(), openViewer(null, $("#video").value || board.cards.get(wall.current)?.video || [...board.videos.keys()][0]));
