// Draw on a canvas: the theme's colours, scales, axes, lines, dots and shaded pictures.

const SERIES = 10; // colours for classes and for models: --series-0 and so on
const colours = new Map(); // emptied when the theme changes

/** One of the style sheet's colours, as [red, green, blue]. */
function colour(name) {
  if (!colours.has(name)) {
    byId("probe").style.color = `var(--${name})`;
    colours.set(
      name,
      getComputedStyle(byId("probe"))
        .color.match(/[\d.]+/g)
        .map(Number),
    );
  }
  return colours.get(name);
}

const series = (k) => `series-${k % SERIES}`;
const signColour = (x) => (x < 0 ? "negative" : "positive");
const paint = (name, opacity = 1) => `rgb(${colour(name).slice(0, 3).join(" ")} / ${opacity})`;
const clamp = (x, low, high) => Math.min(Math.max(x, low), high);

/** The least and the greatest of the finite numbers. */
function extent(...lists) {
  let [low, high] = [Infinity, -Infinity];
  for (const list of lists) {
    for (const x of list) {
      if (x < low && x > -Infinity) low = x;
      if (x > high && x < Infinity) high = x;
    }
  }
  return low <= high ? [low, high] : [0, 0];
}

const largest = (...lists) => Math.max(...extent(...lists).map(Math.abs));

/** Round up to 1, 2 or 5 times a power of ten. */
function roundedUp(x) {
  const unit = 10 ** Math.floor(Math.log10(x));
  return unit * [1, 2, 5, 10].find((k) => k * unit >= x);
}

function roundNumbers(from, to, most, leastStep = 0) {
  const step = Math.max(leastStep, roundedUp((to - from) / most));
  const first = Math.ceil(from / step);
  const count = clamp(Math.floor(to / step) + 1 - first, 0, 40) || 0;
  return range(0, count).map((k) => (first + k) * step);
}

/** A round number's text. It keeps all its digits, or close ticks would read the same. */
function brief(x) {
  const [digits, power] = x.toExponential(12).split("e");
  const [plain, scientific] = [`${+x.toPrecision(13)}`, `${+digits}e${+power}`];
  const isShorter = Math.abs(power) > 4 && scientific.length < plain.length;
  return (isShorter ? scientific : plain).replaceAll("-", "−");
}

class Scale {
  /** `margin` widens the range by that share on each side. */
  constructor([low, high], { log = false, margin = 0, label = "", names } = {}) {
    const warp = log ? Math.log10 : (x) => x;
    const spare = (warp(high) - warp(low)) * margin || (low === high ? Math.abs(low) || 1 : 0);
    Object.assign(this, { log, warp, label, names });
    [this.low, this.high] = [warp(low) - spare, warp(high) + spare];
  }

  /** 0 at the low end, and 1 at the high end. */
  share(x) {
    return (this.warp(x) - this.low) / (this.high - this.low);
  }

  /** Pairs of a round number and its text: about `most` at most, but two at least. */
  ticks(most) {
    const { names } = this;
    if (names) {
      return [...names.entries()].filter(([k]) => !(k % Math.ceil(names.length / 2 / most)));
    }
    const choices = [most, 2 * most, 4 * most].map((count) => this.roundTicks(count));
    return (choices.find((ticks) => ticks.length > 1) ?? choices[0]).map((x) => [x, brief(x)]);
  }

  roundTicks(most) {
    const { low, high, log } = this;
    let ticks = log ? roundNumbers(10 ** low, 10 ** high, most) : roundNumbers(low, high, most);
    if (log && high - low > 1) {
      const between = 2 * (high - low) <= most ? [1, 3] : [1];
      const powers = roundNumbers(low - 1, high, most + 1, 1);
      ticks = powers.flatMap((power) => between.map((k) => k * 10 ** power));
    }
    return ticks.filter((x) => Math.abs(this.share(x) - 0.5) < 0.501);
  }
}

/** A canvas, wiped and fitted to its place on the page. Lengths are in CSS pixels. */
class Sheet {
  constructor(canvas) {
    [this.width, this.height] = [canvas.clientWidth, canvas.clientHeight];
    [canvas.width, canvas.height] = [this.width, this.height].map((x) => x * devicePixelRatio);
    this.em = 0.85 * parseFloat(getComputedStyle(canvas).fontSize);
    this.pen = canvas.getContext("2d");
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.font = `${this.em}px Helvetica, Arial, sans-serif`;
    Object.assign(this.pen, { textBaseline: "middle", lineJoin: "round", lineCap: "round" });
  }

  text(words, x, y, { align = "center", ink = "faint", room } = {}) {
    [this.pen.textAlign, this.pen.fillStyle] = [align, paint(ink)];
    const letters = [...words];
    while (room && letters.length > 2 && this.pen.measureText(words).width > room) {
      letters.pop();
      words = `${letters.join("")}…`;
    }
    this.pen.fillText(words, x, y);
  }

  /** Through these [x, y] points, with a gap where one is not finite. */
  line(points, ink, { width = 1, dashes = [], opacity = 1 } = {}) {
    const { pen } = this;
    let isDown = false;
    pen.beginPath();
    for (const [x, y] of points) {
      const isFinite = Number.isFinite(x + y);
      if (isFinite) pen[isDown ? "lineTo" : "moveTo"](x, clamp(y, -1e5, 1e5));
      isDown = isFinite;
    }
    [pen.strokeStyle, pen.lineWidth] = [paint(ink, opacity), width];
    pen.setLineDash(dashes);
    pen.stroke();
    pen.setLineDash([]);
  }

  dot([x, y], radius, fill, stroke, width = 1) {
    const { pen } = this;
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    Object.assign(pen, { fillStyle: fill ?? "transparent", strokeStyle: stroke, lineWidth: width });
    pen.fill();
    if (stroke) pen.stroke();
  }

  cross([x, y], reach, ink, width) {
    for (const tilt of [reach, -reach]) {
      this.line(
        [-1, 1].map((side) => [x + side * reach, y + side * tilt]),
        ink,
        { width },
      );
    }
  }

  outline({ x, y, width, height }, ink, thickness = 1) {
    [this.pen.strokeStyle, this.pen.lineWidth] = [paint(ink), thickness];
    this.pen.strokeRect(x, y, width, height);
  }

  /** Fill `box` with pixels, the first row on top. `shade(i)` is a colour and its strength. */
  picture(box, columns, rows, shade, { smooth = true } = {}) {
    const [image, paper] = [new ImageData(columns, rows), colour("paper")];
    for (let i = 0; i < columns * rows; i++) {
      const [name, strength] = shade(i);
      const [ink, amount] = strength >= 0 ? [colour(name), strength] : [colour("broken"), 0.5];
      for (let k = 0; k < 3; k++) image.data[4 * i + k] = paper[k] + amount * (ink[k] - paper[k]);
      image.data[4 * i + 3] = 255;
    }
    const small = Object.assign((Sheet.scratch ??= html("canvas")), {
      width: columns,
      height: rows,
    });
    small.getContext("2d", { willReadFrequently: true }).putImageData(image, 0, 0);
    this.pen.imageSmoothingEnabled = smooth;
    this.pen.drawImage(small, box.x, box.y, box.width, box.height);
  }
}

/** Axes on the part of a sheet from `top` to `bottom`, which are shares of its height. */
class Plot {
  constructor(sheet, across, up, { top = 0, bottom = 1, footer = true, isMap = false } = {}) {
    const { em } = sheet;
    const y = top * sheet.height + 0.6 * em;
    const tall = bottom * sheet.height - y - (footer ? 2.7 : 0.3) * em;
    const widest = (ticks) => largest(ticks.map(([, text]) => sheet.pen.measureText(text).width));
    const upTicks = up.ticks(Math.max(4.5, tall / (2.4 * em)));
    const left = Math.max((isMap ? 2.8 : 4.8) * em, widest(upTicks) + 1.5 * em);
    const room = sheet.width - left - (isMap ? 0.3 : 1.4) * em;
    const side = 1.1 * Math.min(room, tall); // a map is nearly square, so that a circle looks round
    const [width, height] = [room, tall].map((length) => (isMap ? Math.min(length, side) : length));
    const x = left + (room - width) / 2;
    Object.assign(this, { sheet, across, up, box: { x, y, width, height } });

    const rule = (...rectangle) => {
      sheet.pen.fillStyle = paint("rule");
      sheet.pen.fillRect(...rectangle.map(Math.round));
    };
    const acrossTicks = across.ticks(Math.max(5, width / (4.5 * em)));
    const stride = Math.ceil((acrossTicks.length * widest(acrossTicks)) / width); // of the labels
    for (const [k, [tick, text]] of acrossTicks.entries()) {
      const [at] = this.at(tick, 1);
      rule(at, y, 1, height);
      if (footer && !(k % stride)) sheet.text(text, at, y + height + 0.9 * em);
    }
    for (const [tick, text] of upTicks) {
      const [, at] = this.at(1, tick);
      rule(x, at, width, 1);
      sheet.text(text, x - 0.4 * em, at, { align: "right" });
    }
    const title = (room) => ({ ink: "ink", room });
    if (footer) sheet.text(across.label, x + width / 2, y + height + 2 * em, title(width));
    sheet.pen.save();
    sheet.pen.rotate(-Math.PI / 2);
    sheet.text(up.label, -y - height / 2, x - left + 0.6 * em, title(height + em));
    sheet.pen.restore();
  }

  at(x, y) {
    const { box, across, up } = this;
    return [box.x + across.share(x) * box.width, box.y + (1 - up.share(y)) * box.height];
  }

  /** Run `draw`, which cannot mark anything outside the axes. */
  inside(draw) {
    const { sheet, box } = this;
    sheet.pen.save();
    sheet.pen.beginPath();
    sheet.pen.rect(box.x, box.y, box.width, box.height);
    sheet.pen.clip();
    draw();
    sheet.pen.restore();
    sheet.outline(box, "line");
  }
}
