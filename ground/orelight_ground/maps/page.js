// Shows the verdict of the spot under the pointer, and where the class under the pointer lies.
// Users' text reaches the page only through textContent.
"use strict";
(async () => {
  const box = document.getElementById("verdict");
  const bytes = Uint8Array.from(atob(box.dataset.spots), (letter) => letter.charCodeAt(0));
  const json = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const data = await new Response(json).json();
  const rows = data.pixels.length / data.columns;
  const maps = document.querySelectorAll(".map");
  const rings = document.querySelectorAll(".map u");

  function add(parent, tag, text) {
    const element = parent.appendChild(document.createElement(tag));
    element.textContent = text;
    return element;
  }

  function describe(spot) {
    const [x, y] = data.positions.slice(2 * spot, 2 * spot + 2).map((v) => +v.toPrecision(8));
    box.replaceChildren();
    add(box, "b", data.classes[data.index[spot]]);
    add(box, "p", data.words[spot]);
    const facts = [`x ${x}, y ${y}`];
    if (data.confidence[spot] !== null) facts.push(`confidence ${data.confidence[spot]}%`);
    if (data.novelty[spot] !== null) facts.push(`novelty ${data.novelty[spot]}`);
    add(box, "small", facts.join(" · "));
    const elements = Object.entries(data.elements)
      .filter(([, values]) => values[spot] >= 1)
      .sort((a, b) => b[1][spot] - a[1][spot])
      .map(([symbol, values]) => `${symbol}\u00a0${values[spot]}`);
    if (elements.length) add(box, "p", `at%: ${elements.join(", ")}`);
    const size = 2 * data.oxideNames.length;
    const oxides = data.oxides.slice(size * spot, size * (spot + 1));
    if (oxides[0] == null) return;
    const text = (name, at) => [name, oxides[2 * at], "±", oxides[2 * at + 1]].join("\u00a0");
    add(box, "p", `wt%: ${data.oxideNames.map(text).join(", ")}`);
  }

  function hide() {
    box.hidden = true;
    for (const ring of rings) ring.hidden = true;
  }

  function point(event) {
    const frame = event.currentTarget.getBoundingClientRect();
    const cell = (share, count) => Math.min(Math.max(Math.floor(share * count), 0), count - 1);
    const column = cell((event.clientX - frame.left) / frame.width, data.columns);
    const row = cell((event.clientY - frame.top) / frame.height, rows);
    const spot = data.pixels[row * data.columns + column];
    if (spot < 0) return hide();
    describe(spot);
    box.hidden = false;
    const beside = (at, size, room) => Math.max(at + size + 24 < room ? at + 16 : at - size - 16, 0);
    box.style.left = `${beside(event.clientX, box.offsetWidth, innerWidth)}px`;
    box.style.top = `${beside(event.clientY, box.offsetHeight, innerHeight)}px`;
    const [left, right, bottom, top] = data.extent;
    for (const ring of rings) {
      ring.hidden = false;
      ring.style.left = `${(100 * (data.places[2 * spot] - left)) / (right - left)}%`;
      ring.style.top = `${(100 * (top - data.places[2 * spot + 1])) / (top - bottom)}%`;
    }
  }

  for (const map of maps) {
    map.addEventListener("pointermove", point);
    map.addEventListener("pointerdown", point);
    // A finger leaves as soon as it has tapped, so its verdict stays until the page scrolls.
    map.addEventListener("pointerleave", (event) => event.pointerType === "touch" || hide());
  }
  addEventListener("scroll", hide);

  const canvas = document.querySelector(".map canvas");
  [canvas.width, canvas.height] = [data.columns, rows];

  function isolate(number) {
    const mask = new ImageData(data.columns, rows);
    const colours = new Uint32Array(mask.data.buffer);
    data.pixels.forEach((spot, at) => {
      if (spot >= 0) colours[at] = data.index[spot] === number ? 0xff000000 : 0xd8ffffff;
    });
    canvas.getContext("2d").putImageData(mask, 0, 0);
    canvas.hidden = false;
  }

  for (const row of document.querySelectorAll("tr[data-class]")) {
    row.onpointerenter = row.onfocus = () => isolate(Number(row.dataset.class));
    row.onpointerleave = row.onblur = () => (canvas.hidden = true);
  }
  box.dataset.ready = "yes";
})();
