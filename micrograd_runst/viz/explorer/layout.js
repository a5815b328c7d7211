// Place boxes in columns from left to right, and route the arrows between them.
// An upright scene is laid out on its side, and then turned.

const COLUMN_GAP = 40;
const LABEL_GAP = 26; // on each side of a column of labels
const ROW_GAP = 10;
const LABEL = { width: 96, height: 52 };
const MOST_LABELS = 7; // in a sheaf of arrows. More show their numbers only in their own steps
const SWEEPS = 8;

/**
 * Give each box an `x` and a `y` (its centre), and each arrow its `points` and its label's `spot`.
 * No column's boxes take more than `room`, if they can help it. Returns the bounds.
 */
function layOut({ boxes, arrows }, isUpright, room = Infinity) {
  const turned = (thing) => (isUpright ? transposed(thing) : thing);
  const spots = new Map(
    boxes.map((box, order) => [box, { ...turned(box.size), order, before: [], after: [] }]),
  );
  // Boxes come in the order of the forward pass. Only a shared weight can point against it.
  const ends = arrows.map(({ from, to }) =>
    [spots.get(from), spots.get(to)].sort((a, b) => a.order - b.order),
  );
  const boxColumns = intoColumns([...spots.values()], ends, room);

  // A label has a spot of its own, in a column between the boxes, so nothing can cover it.
  // It goes at the end of its arrow where the arrows are further apart.
  const sheaf = (k, end) =>
    ends.filter((x, j) => x[end] === ends[k][end] && arrows[j].labelSize).length;
  const labelled = range(0, arrows.length).filter((k) => arrows[k].labelSize);
  const follows = new Map(
    labelled.map((k) => [k, sheaf(k, 0) > sheaf(k, 1) ? ends[k][1].column - 1 : ends[k][0].column]),
  );
  const needed = new Set(follows.values());
  const columns = boxColumns.flatMap((column, k) => (needed.has(k) ? [column, []] : [column]));
  const isForLabels = columns.map((column) => !boxColumns.includes(column));
  columns.forEach((column, k) => column.forEach((spot) => (spot.column = k)));
  const routes = ends.map(([left, right]) => route(left, right, columns));
  const labelSpots = labelled.map((k) => {
    const column = columns.indexOf(boxColumns[follows.get(k)]) + 1;
    const { width, height } = turned(arrows[k].labelSize);
    arrows[k].isCrowded = Math.max(sheaf(k, 0), sheaf(k, 1)) > MOST_LABELS;
    const spot = routes[k][column - ends[k][0].column];
    return Object.assign(spot, { width, height: arrows[k].isCrowded ? 0 : height });
  });

  untangle(columns);
  const gaps = columns.map((_, k) =>
    isForLabels[k] || isForLabels[k + 1] ? LABEL_GAP : COLUMN_GAP,
  );
  const bounds = spaceOut(columns, gaps, room);
  for (const [box, spot] of spots) Object.assign(box, { x: turned(spot).x, y: turned(spot).y });
  arrows.forEach((arrow, k) => {
    const points = pointsAlong(routes[k], routes);
    arrow.spot = turned(labelSpots[labelled.indexOf(k)] ?? points[0]);
    arrow.isUpright = isUpright;
    arrow.points = (routes[k][0] === spots.get(arrow.from) ? points : points.reverse()).map(turned);
  });
  return turned(bounds);
}

function transposed({ x, y, width, height }) {
  return { x: y, y: x, width: height, height: width };
}

function depthOf(boxes, size) {
  return boxes.reduce((total, box) => total + box.size[size] + ROW_GAP, 0);
}

/** Where `source` would stand if it were next to `box`, and the routes of the arrows between. */
function sideBySide(source, box, arrows, isUpright) {
  const turned = (thing) => (isUpright ? transposed(thing) : thing);
  const { x, y, width } = turned({ ...box, ...box.size });
  const gap = turned(LABEL).width + 28;
  const [end, start] = [x - width / 2, x - width / 2 - gap];
  const centre = turned({ x: start - turned(source.size).width / 2, y });
  const routes = arrows.map((arrow, k) => {
    const level = y + (k - (arrows.length - 1) / 2) * (isUpright ? LABEL.width : LABEL.height);
    const [from, spot, to] = [start, start + gap / 2, end].map((x) => turned({ x, y: level }));
    return [arrow, { points: [from, to], spot, isUpright }];
  });
  return { moved: { x: centre.x, y: centre.y, size: source.size }, routes: new Map(routes) };
}

/** Each spot stands as far to the right as its consumers allow, in a column that has `room`. */
function intoColumns(spots, ends, room) {
  const consumers = Map.groupBy(ends, ([left]) => left);
  const taken = new Map();
  const passing = Math.min(ends.length, 10) * ROW_GAP; // left free for the arrows that pass
  const isFull = (column, spot) => taken.get(column) + spot.height > room - passing;
  for (const spot of spots.toReversed()) {
    spot.column = Math.min(0, ...(consumers.get(spot) ?? []).map(([, right]) => right.column - 1));
    while (isFull(spot.column, spot)) spot.column--;
    taken.set(spot.column, (taken.get(spot.column) ?? 0) + spot.height + ROW_GAP);
  }
  const first = Math.min(...spots.map((spot) => spot.column));
  const columns = range(first, 1).map(() => []);
  for (const spot of spots) columns[(spot.column -= first)].push(spot);
  return columns;
}

/** A long arrow keeps a thin spot free in each column that it passes. */
function route(left, right, columns) {
  const passes = range(left.column + 1, right.column).map((column) => {
    const spot = { width: 0, height: 0, before: [], after: [] };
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

/** Sort each column by where its neighbours are, back and forth. That leaves few crossings. */
function sweep(columns) {
  const number = (column) => column.forEach((spot, row) => (spot.y = (row + 0.5) / column.length));
  columns.forEach(number);
  for (let turn = 0; turn <= SWEEPS; turn++) {
    const [side, order] = turn % 2 ? ["before", columns] : ["after", columns.toReversed()];
    for (const column of order) {
      const wanted = new Map(column.map((spot) => [spot, mean(spot[side], spot.y).toFixed(6)]));
      number(column.sort((a, b) => wanted.get(a) - wanted.get(b)));
    }
  }
  return { columns, crossings: columns.reduce((total, x) => total + crossingsAfter(x), 0) };
}

function crossingsAfter(column) {
  const lines = column.flatMap((spot) => spot.after.map((next) => [spot.y, next.y]));
  const crossing = ([from, to]) => lines.filter(([a, b]) => a < from && b > to).length;
  return lines.reduce((total, line) => total + crossing(line), 0);
}

/** Long arrows are tried below the boxes and above them, and the tidier way is kept. */
function untangle(columns) {
  const below = sweep(columns.map((column) => [...column]));
  const isBox = (spot) => "order" in spot;
  const flipped = (column) => [
    ...column.filter((x) => !isBox(x)).reverse(),
    ...column.filter(isBox),
  ];
  const above = sweep(columns.map(flipped));
  columns.splice(0, columns.length, ...(above.crossings < below.crossings ? above : below).columns);
  // A long column is a list, such as of neurons or logits, and is worth a few crossings to keep.
  for (const column of columns) {
    const boxes = column.filter((spot) => "order" in spot).sort((a, b) => a.order - b.order);
    if (boxes.length < 4) continue;
    column.forEach((spot, row) => (column[row] = "order" in spot ? boxes.shift() : spot));
  }
}

function spaceOut(columns, gaps, room) {
  for (const column of columns) stack(column, room, () => 0);
  for (let turn = 0; turn < SWEEPS; turn++) {
    for (const column of turn % 2 ? columns.toReversed() : columns) {
      stack(column, room, (spot) => mean([...spot.before, ...spot.after], spot.y));
    }
  }
  // Last, line each spot up with its consumers, which makes a chain straight.
  for (const column of columns.toReversed())
    stack(column, room, (spot) => mean(spot.after, spot.y));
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

/** Put each spot near where it wants to be, within `room`. Those that would overlap move as one. */
function stack(column, room, wanted) {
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
  const kept = (y) =>
    Math.max(Math.min(y, room / 2 - offset + ROW_GAP), -Math.max(room, offset) / 2);
  for (const { spots, y } of blocks) for (const spot of spots) spot.y = kept(y) + spot.offset;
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
