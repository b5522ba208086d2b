// What stays in view whatever is scrolled: the counts, whether all is saved, what is wrong, and the next command.
"use strict";

function tally() {
  const counts = { drone: 0, bird: 0, nothing: 0, null: 0 }, total = wall.shown.length, written = (count) => count.toLocaleString("en");
  for (const id of wall.shown) counts[board.cards.get(id).verdict] += 1;
  const chosen = wall.selected.size ? `${written(wall.selected.size)} selected · ` : "";
  const all = [...board.cards.values()].filter((card) => !card.superseded).length;
  $("#count").textContent = `${chosen}${written(counts.null)} left of ${written(total)}`;
  $("#total").textContent = all > total ? `${written(all)} without the filters` : "";
  for (const verdict of VERDICTS) $(`#bar .${verdict}`).style.width = `${(100 * counts[verdict]) / (total || 1)}%`;
  advise();
}

function advise() {
  const parts = [], say = (tag, text) => parts.push(Object.assign(document.createElement(tag), { textContent: text }));
  if (link.fault) say("h2", "Nothing can be saved now"), say("p", link.fault);
  if (board.losses.length) say("h2", "Verdicts have been lost from the disk"), board.losses.forEach((loss) => say("p", loss));
  const missing = [...board.videos.values()].filter((video) => video.missing);
  if (missing.length) {
    say("h2", `${missing.length} of the ${board.videos.size} video(s) have been moved`);
    say("p", `One was at ${missing[0].missing}. Your verdicts are safe. To see the pictures, stop this server and name the folder that holds the videos now:`);
    say("code", `yolomg review ${board.folder} --data FOLDER`);
  }
  if (board.folder && !board.cards.size) {
    say("h2", "There are no tracks to judge");
    if (board.hasRecords && board.linked) {
      say("p", "If a drone was missed, choose its video above, open it, and click on the drone. To bring in fainter tracks, predict again with a lower threshold:");
      say("code", `yolomg predict VIDEOS --out ${board.folder} --overwrite --confidence 0.2`);
    } else {
      say("p", board.hasRecords ? "These results were made with --no-link. Predict again without it:" : "These results are of a live source or an earlier release, or lack their hidden folder .records. Predict again, on files:");
      say("code", `yolomg predict VIDEOS --out ${board.folder} --overwrite`);
    }
  }
  if (parts.map((part) => part.textContent).join("") !== $("#advice").textContent) $("#advice").replaceChildren(...parts);
  $("#advice").hidden = !parts.length;
  $("#empty").hidden = wall.shown.length || !board.cards.size;

  const state = link.fault ? "Cannot save" : link.outbox.length ? "Saving" : link.outcome;
  Object.assign($("#saved"), { textContent: state, className: ["Cannot save", "Not saved"].includes(state) ? "fault" : "" });
  $("#next").hidden = !board.folder;
  $("#next span").textContent = `${board.reviewed.length} of ${board.videos.size} video(s) in the dataset. To learn from it:`;
  if ($("#next code").title !== `yolomg adapt ${board.folder}`) $("#next code").title = $("#next code").textContent = `yolomg adapt ${board.folder}`;
}

document.addEventListener("link", advise);
