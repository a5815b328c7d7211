// Place boxes in columns from left to right, and route the arrows between them.
// An upright scene is laid out on its side, and then turned.

const COLUMN_GAP = 40;
const LABELLED_GAP = 104;
const UPRIGHT_GAP = 72;
const ROW_GAP = 10;
const LABEL = { width: 96, height: 46 };
const MOST_LABELS = 7;
const SWEEPS = 8;

/** Give each box an `x` and a `y` (its centre) and each arrow its `points`. Returns the bounds. */
function layOut({ boxes, arrows }, isUpright) {
  const turned = (thing) => (isUpright ? transposed(thing) : thing);
  const spots = new Map(
    boxes.map((box, order) => [box, { ...turned(box.size), order, before: [], after: [] }]),
  );
  // Boxes come in the order of the forward pass. Only a shared weight can point against it.
  const ends = arrows.map(({ from, to }) =>
    [spots.get(from), spots.get(to)].sort((a, b) => a.order - b.order),
  );
  const columns = intoColumns([...spots.values()], ends);
  const routes = ends.map(([left, right]) => route(left, right, columns));
  untangle(columns);
  const gaps = columns.map(() => COLUMN_GAP);
  const labelGap = isUpright ? UPRIGHT_GAP : LABELLED_GAP;
  const labelAt = routes.map((spots) => (fansOut(spots) ? spots.length - 2 : 0));
  arrows.forEach((arrow, k) => {
    if (arrow.isLabelled) gaps[routes[k][0].column + labelAt[k]] = labelGap;
  });
  const bounds = spaceOut(columns, gaps);
  for (const [box, spot] of spots) Object.assign(box, { x: turned(spot).x, y: turned(spot).y });
  arrows.forEach((arrow, k) => {
    const points = pointsAlong(routes[k], routes);
    const [a, b] = points.slice(2 * labelAt[k] + 1);
    const along = fansOut(routes[k]) ? 0.8 : 0.2; // towards the end where arrows are further apart
    arrow.spot = turned({ x: (a.x + b.x) / 2, y: a.y + along * (b.y - a.y) });
    arrow.isUpright = isUpright;
    arrow.points = (routes[k][0] === spots.get(arrow.from) ? points : points.reverse()).map(turned);
  });
  markCrowded(arrows.filter((arrow) => arrow.isLabelled));
  return turned(bounds);
}

function transposed({ x, y, width, height }) {
  return { x: y, y: x, width: height, height: width };
}

function fansOut(spots) {
  return spots[0].after.length > spots.at(-1).before.length;
}

/** Labels that would cover each other, or a whole sheaf of arrows, show only in their own steps. */
function markCrowded(arrows) {
  const overlap = (a, b) => Math.abs(a.x - b.x) < LABEL.width && Math.abs(a.y - b.y) < LABEL.height;
  for (const arrow of arrows) {
    const sheaves = ["from", "to"].map((end) => arrows.filter((a) => a[end] === arrow[end]));
    arrow.isCrowded =
      sheaves.some((sheaf) => sheaf.length > MOST_LABELS) ||
      arrows.some((other) => other !== arrow && overlap(other.spot, arrow.spot));
  }
}

function depthOf(column) {
  return column.reduce((total, box) => total + box.size.height + ROW_GAP, 0);
}

/** Where `source` would stand if it were next to `box`, and the routes of the arrows between. */
function sideBySide(source, box, arrows, isUpright) {
  const turned = (thing) => (isUpright ? transposed(thing) : thing);
  const { x, y, width } = turned({ ...box, ...box.size });
  const gap = isUpright ? UPRIGHT_GAP : LABELLED_GAP + 20;
  const [end, start] = [x - width / 2, x - width / 2 - gap];
  const centre = turned({ x: start - turned(source.size).width / 2, y });
  const routes = arrows.map((arrow, k) => {
    const level = y + (k - (arrows.length - 1) / 2) * (isUpright ? LABEL.width : LABEL.height);
    const [from, spot, to] = [start, start + gap / 2, end].map((x) => turned({ x, y: level }));
    return [arrow, { points: [from, to], spot, isUpright }];
  });
  return { moved: { x: centre.x, y: centre.y, size: source.size }, routes: new Map(routes) };
}

/** Each spot stands as far to the right as its consumers allow. */
function intoColumns(spots, ends) {
  const consumers = Map.groupBy(ends, ([left]) => left);
  for (const spot of spots.toReversed()) {
    spot.column = Math.min(0, ...(consumers.get(spot) ?? []).map(([, right]) => right.column - 1));
  }
  const first = Math.min(...spots.map((spot) => spot.column));
  const columns = range(first, 1).map(() => []);
  for (const spot of spots) columns[(spot.column -= first)].push(spot);
  return columns;
}

/** A long arrow keeps a thin spot free in each column that it passes. */
function route(left, right, columns) {
  const passes = range(left.column + 1, right.column).map((column) => {
    const spot = { width: 0, height: 4, before: [], after: [] };
    columns[column].push(spot);
    return spot;
  });
  const spots = [left, ...passes, right];
  for (let k = 1; k < spots.length; k++) {
    spots[k - 1].after.push(spots[k]);
    spots[k].before.push(spots[k - 1]);
  }
  return spots;
}

function mean(spots, otherwise) {
  return spots.length ? spots.reduce((total, spot) => total + spot.y, 0) / spots.length : otherwise;
}

/** Fewer crossings: sort each column by where its neighbours are, back and forth. */
function untangle(columns) {
  const number = (column) => column.forEach((spot, row) => (spot.y = (row + 0.5) / column.length));
  columns.forEach(number);
  for (let sweep = 0; sweep <= SWEEPS; sweep++) {
    const [side, order] = sweep % 2 ? ["before", columns] : ["after", columns.toReversed()];
    for (const column of order) {
      const wanted = new Map(column.map((spot) => [spot, mean(spot[side], spot.y).toFixed(6)]));
      number(column.sort((a, b) => wanted.get(a) - wanted.get(b)));
    }
  }
  // A long column is a list, such as of neurons or logits, and is worth a few crossings to keep.
  for (const column of columns) {
    const boxes = column.filter((spot) => "order" in spot).sort((a, b) => a.order - b.order);
    if (boxes.length < 4) continue;
    column.forEach((spot, row) => (column[row] = "order" in spot ? boxes.shift() : spot));
  }
}

function spaceOut(columns, gaps) {
  for (const column of columns) stack(column, () => 0);
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const column of sweep % 2 ? columns.toReversed() : columns) {
      stack(column, (spot) => mean([...spot.before, ...spot.after], spot.y));
    }
  }
  // Last, line each spot up with its consumers, which makes a chain straight.
  for (const column of columns.toReversed()) stack(column, (spot) => mean(spot.after, spot.y));
  const spots = columns.flat();
  const top = Math.min(...spots.map((spot) => spot.y - spot.height / 2));
  const height = Math.max(...spots.map((spot) => spot.y + spot.height / 2)) - top;

  let x = 0;
  for (const [k, column] of columns.entries()) {
    const width = Math.max(...column.map((spot) => spot.width));
    for (const spot of column) Object.assign(spot, { x: x + width / 2, reach: width / 2 });
    x += width + gaps[k];
  }
  return { x: 0, y: top, width: x - gaps.at(-1), height };
}

/** Put each spot near where it wants to be. Spots that would overlap move as one block. */
function stack(column, wanted) {
  const blocks = [];
  let offset = 0;
  for (const spot of column) {
    spot.offset = offset + spot.height / 2;
    offset += spot.height + ROW_GAP;
    let block = { spots: [spot], y: wanted(spot) - spot.offset };
    while (blocks.length && blocks.at(-1).y > block.y) {
      const above = blocks.pop();
      const spots = [...above.spots, ...block.spots];
      block = {
        spots,
        y: (above.y * above.spots.length + block.y * block.spots.length) / spots.length,
      };
    }
    blocks.push(block);
  }
  for (const { spots, y } of blocks) for (const spot of spots) spot.y = y + spot.offset;
}

/** Arrows that share a side of a box are spread along it, in the order that avoids crossings. */
function pointsAlong(spots, routes) {
  const port = (end, next) => {
    const spot = spots.at(end);
    const sharing = routes
      .filter((r) => r.at(end) === spot)
      .sort((a, b) => a.at(next).y - b.at(next).y);
    return spot.y + spot.height * ((sharing.indexOf(spots) + 1) / (sharing.length + 1) - 0.5);
  };
  const level = (spot, y, ...offsets) => offsets.map((offset) => ({ x: spot.x + offset, y }));
  const [first, last] = [spots[0], spots.at(-1)];
  return [
    ...level(first, port(0, 1), first.width / 2, first.reach),
    ...spots.slice(1, -1).flatMap((spot) => level(spot, spot.y, -spot.reach, spot.reach)),
    ...level(last, port(-1, -2), -last.reach, -last.width / 2),
  ];
}
