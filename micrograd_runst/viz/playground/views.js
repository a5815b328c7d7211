// The picture of what a model has learnt. Which one suits depends on the data: see scene.py.

const STRONGEST_TINT = 0.5; // of a surface, so that the points on it stand out
const NEAR = 30; // pixels within which a click finds a point

// Each view draws output `k`. It returns `places`, which says where on the sheet each of the
// scene's points is, and `pointsAt(x, y)`, which lists the points that a click there could mean.

function withNearest(places) {
  function pointsAt(x, y) {
    const distances = places.map((place) => Math.hypot(place[0] - x, place[1] - y));
    const [least] = extent(distances);
    return least < NEAR ? range(0, places.length).filter((i) => distances[i] === least) : [];
  }
  return { places, pointsAt };
}

/** Training points are solid, and validation points are rings. Returns their radius. */
function drawPoints(sheet, scene, places, fill) {
  const size = Math.min(sheet.em, sheet.width / 22, sheet.height / 22);
  const radius = size * clamp(5 / Math.sqrt(places.length), 0.22, 0.36);
  places.forEach((place, i) => {
    if (scene.isHeldOut[i]) sheet.dot(place, radius, paint("paper"), fill(i), radius / 2);
    else sheet.dot(place, radius, fill(i), places.length < 600 && paint("paper"));
  });
  return radius;
}

function curveView(sheet, scene, { onPoints, onGrid, k }) {
  const [xs, ys, across] = [scene.input(0), scene.actual(k), scene.inputScale(0)];
  const up = new Scale(extent(ys), { margin: 0.12, label: scene.targets[k] ?? "y" });
  const above = new Plot(sheet, across, up, { bottom: 0.58, footer: false });
  const places = xs.map((x, i) => above.at(x, ys[i]));
  above.inside(() => {
    drawPoints(sheet, scene, places, () => paint("line"));
    const curve = scene.ticks[0].map((x, i) => above.at(x, onGrid.outputs[k][i]));
    sheet.line(curve, "positive", { width: sheet.em / 6 });
  });

  const errors = ys.map((y, i) => onPoints.outputs[k][i] - y);
  const reach = roundedUp(largest(errors) || 1); // so it seldom moves
  const size = new Scale([-reach, reach], { margin: 0.06, label: "error" });
  const below = new Plot(sheet, across, size, { top: 0.58 });
  const misses = xs.map((x, i) => below.at(x, errors[i]));
  below.inside(() => drawPoints(sheet, scene, misses, (i) => paint(signColour(errors[i]))));
  return withNearest(places);
}

function surfaceView(sheet, scene, { onPoints, onGrid, k }) {
  const { classes, columns, rows } = scene;
  const [xs, actual, isFlat] = [scene.input(0), scene.actual(k), rows === 1];
  const ys = isFlat ? actual : scene.input(1);
  const up = isFlat ? classScale(scene, scene.targets[0]) : scene.inputScale(1);
  const plot = new Plot(sheet, scene.inputScale(0), up, { isMap: true });
  const places = xs.map((x, i) => plot.at(x, ys[i]));

  const [low, high] = extent(actual);
  const level = (y) => clamp((2 * y - low - high) / (high - low || 1), -1, 1);
  const verdicts = classes && scene.grid.map((_, i) => scene.verdict(onGrid, i));
  const shade = (i) => {
    if (!classes) {
      const height = level(onGrid.outputs[k][i]);
      return [signColour(height), 0.85 * Math.abs(height)];
    }
    const [winner, lead] = verdicts[i];
    return [series(winner), STRONGEST_TINT * (0.15 + 0.85 * Math.tanh(lead))];
  };
  plot.inside(() => {
    // The grid's outer rows lie on the axes, so half of each outer pixel lies beyond them.
    const { x, y, width, height } = plot.box;
    const [dx, dy] = [width / (columns - 1), isFlat ? 0 : height / (rows - 1)];
    const covered = { x: x - dx / 2, y: y - dy / 2, width: width + dx, height: height + dy };
    sheet.picture(covered, columns, rows, shade);
    if (classes) {
      const radius = drawPoints(sheet, scene, places, (i) => paint(series(actual[i])));
      const wrong = places.filter((_, i) => scene.verdict(onPoints, i)[0] !== actual[i]);
      for (const place of wrong) sheet.cross(place, 1.15 * radius, "ink", radius / 3);
      return drawBoundary(plot, scene, verdicts);
    }
    // A point has the colour that the surface should have there, so a good fit hides it.
    places.forEach((place, i) => {
      const [height, radius] = [level(actual[i]), 0.3 * sheet.em];
      sheet.dot(place, radius, paint("paper"));
      const fill = paint(signColour(height), 0.85 * Math.abs(height));
      sheet.dot(place, radius, fill, paint("ink", 0.6), scene.isHeldOut[i] ? 2 : 0.6);
    });
  });
  return withNearest(places);
}

/** Draw the line on which the predicted class changes, one cell of the grid at a time. */
function drawBoundary({ sheet, box }, { columns, rows }, verdicts) {
  const down = Math.max(rows, 2); // a grid of one row serves as both the top and the bottom
  const verdictAt = ([column, row]) => verdicts[Math.min(row, rows - 1) * columns + column];
  /** Where the class changes between two corners: nearer to the one whose lead is smaller. */
  function crossing(from, to) {
    const [[a, leadOfA], [b, leadOfB]] = [verdictAt(from), verdictAt(to)];
    if (a === b) return [];
    const [column, row] = from.map((x, k) => x + ((to[k] - x) * leadOfA) / (leadOfA + leadOfB));
    return [
      [box.x + (column * box.width) / (columns - 1), box.y + (row * box.height) / (down - 1)],
    ];
  }
  const [path, gap] = [[], [NaN, NaN]];
  for (let row = 0; row < down - 1; row++) {
    for (let column = 0; column < columns - 1; column++) {
      const corners = [0, 1, 1, 0].map((right, k) => [column + right, row + (k >> 1)]);
      const ends = corners.flatMap((corner, k) => crossing(corner, corners[(k + 1) % 4]));
      if (!ends.length) continue;
      const middle = [0, 1].map((k) => mean(ends.map((end) => end[k])));
      for (const end of ends) path.push(end, middle, gap);
    }
  }
  sheet.line(path, "ink", { width: Math.min(sheet.em / 6, sheet.width / 130) });
}

function scatterView(sheet, scene, { onPoints, k }) {
  const [actual, predicted] = [scene.actual(k), onPoints.outputs[k]];
  const scale = (word) =>
    new Scale(extent(actual), { margin: 0.15, label: `${word} ${scene.targets[k] ?? ""}` });
  const plot = new Plot(sheet, scale("actual"), scale("predicted"));
  const { low, high } = plot.up;
  const places = actual.map((y, i) => plot.at(y, clamp(predicted[i], low, high)));
  plot.inside(() => {
    sheet.line([plot.at(low, low), plot.at(high, high)], "ink", { dashes: [5, 4] });
    drawPoints(sheet, scene, places, () => paint("positive"));
  });
  return withNearest(places);
}

/** It counts either the training or the validation `rows`, so that it matches their accuracy. */
function confusionView(sheet, scene, { onPoints, rows }) {
  const [n, actual] = [scene.classes.length, scene.actual()];
  const downwards = classScale(scene, "actual class");
  [downwards.low, downwards.high] = [downwards.high, downwards.low];
  const plot = new Plot(sheet, classScale(scene, "predicted class"), downwards);
  const cellOf = (point) => actual[point] * n + scene.verdict(onPoints, point)[0];
  const centre = (cell) => plot.at(cell % n, Math.floor(cell / n));
  const [members, places] = [new Map(), []];
  for (const point of scene[rows]) {
    const cell = cellOf(point);
    if (!members.has(cell)) members.set(cell, []);
    members.get(cell).push(point);
    places[point] = centre(cell);
  }
  const most = largest([...members.values()].map((points) => points.length));
  const shade = (cell) => [
    cell % (n + 1) ? "negative" : "positive",
    STRONGEST_TINT * Math.sqrt((members.get(cell)?.length ?? 0) / most),
  ];
  const { box } = plot;
  plot.inside(() => sheet.picture(box, n, n, shade, { smooth: false }));
  if (Math.min(box.width / 1.6, box.height) / n > sheet.em) {
    for (const [cell, { length }] of members)
      sheet.text(`${length}`, ...centre(cell), { ink: "ink" });
  }
  function pointsAt(x, y) {
    const shares = [(x - box.x) / box.width, (y - box.y) / box.height];
    if (shares.some((share) => share < 0 || share >= 1)) return [];
    const [column, row] = shares.map((share) => Math.floor(share * n));
    return members.get(row * n + column) ?? [];
  }
  return { places, pointsAt };
}

function classScale({ classes }, label) {
  return new Scale([-0.5, classes.length - 0.5], { label, names: classes });
}

const VIEWS = {
  curve: curveView,
  surface: surfaceView,
  scatter: scatterView,
  confusion: confusionView,
};
