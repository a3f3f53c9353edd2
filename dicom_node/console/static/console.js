"use strict";
const all = (selector) => [...document.querySelectorAll(selector)];

for (const heatmaps of all("#heatmaps")) {
  heatmaps.addEventListener("change", () => {
    for (const picture of all("img[data-plain]")) picture.src = picture.dataset[heatmaps.checked ? "marked" : "plain"];
  });
}

for (const button of all(".evidence button")) {
  button.addEventListener("click", () => {
    const dialog = document.querySelector("#enlarged");
    dialog.querySelector("img").src = button.querySelector("img").src;
    dialog.querySelector("span").textContent = button.textContent;
    dialog.showModal();
  });
}

// Enter in a list or a switch must not sign, which Chromium does despite the form's disabled first button.
for (const field of all("#review :is(input, select), :is(input, select)[form=review]")) {
  field.addEventListener("keydown", (event) => {
    if (event.key === "Enter") event.preventDefault();
  });
}

for (const timeline of all(".timeline")) {
  const points = JSON.parse(timeline.dataset.points);
  const [slider, chart, cursor, picture, caption] = ["input", ".chart", ".cursor", "img", "figcaption"].map(
    (selector) => timeline.querySelector(selector),
  );
  const axis = 0.04;
  const blank = Object.assign(document.createElement("p"), { className: "blank" });
  blank.textContent = "No picture was kept of this moment";
  picture.after(blank);
  const reveal = (shown) => {
    picture.hidden = shown !== picture;
    blank.hidden = shown !== blank;
  };
  const show = () => {
    const point = points[slider.valueAsNumber];
    // A browser shows the last picture until the next has loaded, and that would stand over the wrong caption.
    picture.removeAttribute("src");
    picture.style.visibility = "hidden";
    if (point.picture) picture.src = timeline.dataset.pictures + point.picture;
    reveal(point.picture ? picture : blank);
    caption.textContent = slider.ariaValueText = point.caption;
    cursor.style.left = `${100 * (axis + ((1 - axis) * (slider.valueAsNumber + 0.5)) / points.length)}%`;
  };
  picture.addEventListener("error", () => reveal(blank));
  picture.addEventListener("load", () => (picture.style.visibility = ""));
  slider.addEventListener("input", show);
  chart.addEventListener("click", (event) => {
    const box = chart.getBoundingClientRect();
    slider.value = Math.floor((((event.clientX - box.left) / box.width - axis) / (1 - axis)) * points.length);
    slider.focus();
    show();
  });
  show();
}

for (const form of all("form[data-busy]")) {
  form.addEventListener("submit", () => (form.querySelector("button").textContent = form.dataset.busy));
}

for (const notice of all("[data-watch]")) {
  setInterval(async () => {
    const answer = await fetch(notice.dataset.watch);
    const now = answer.redirected ? {} : await answer.json();
    // A reload would post a refused form again.
    if (!["receiving", "queued", "analyzing"].includes(now.state)) return location.replace(notice.dataset.watch.replace(/\/state$/, ""));
    notice.children[0].textContent = now.state[0].toUpperCase() + now.state.slice(1);
    notice.children[1].textContent = now.reason;
  }, 1000);
}
