// The loss curves of all the models: solid for training, dashed for validation.

function drawLosses(sheet, session) {
  const { learners, stepsAnEpoch, epochs } = session;
  const now = session.steps / stepsAnEpoch;
  const curves = learners.flatMap(({ history, loss, rowsSeen, divergedIn }, k) => {
    const ink = learners.length > 1 ? modelColour(k) : "ink";
    const [xs, ys] = [history.epoch, history.training];
    const training = rowsSeen ? { xs: [...xs, now], ys: [...ys, loss] } : { xs, ys };
    return [
      { xs, ys: history.validation, ink, divergedIn, dashes: [6, 4] },
      { ...training, ink, divergedIn },
    ];
  });
  const inRange = curves.filter(({ divergedIn }) => !divergedIn || session.allStopped);
  const [low, top] = extent(...inRange.map(({ ys }) => ys));
  const high = Math.max(top, low + Math.abs(low) / 20); // so that a flat curve looks flat
  const log = low > 0 && high > 5 * low;
  const up = new Scale(high || low ? [low, high] : [0, 1], { log, margin: 0.08, label: "loss" });
  const end = epochs * Math.max(1, Math.ceil(now / epochs));
  const plot = new Plot(sheet, new Scale([0, end], { label: "epoch" }), up);
  if (session.validation.length) {
    const { x, y, width, height } = plot.box;
    sheet.text("━ training  ╍ validation", x + width, y + height + 2 * sheet.em, {
      align: "right",
    });
  }
  plot.inside(() => {
    for (const { xs, ys, ink, dashes } of curves) {
      const points = xs.map((x, i) => plot.at(x, ys[i]));
      sheet.line(points, ink, { width: dashes ? 1.2 : 2, dashes, opacity: dashes ? 0.75 : 1 });
      if (points.length && !dashes) sheet.dot(points.at(-1), 3, paint(ink));
    }
    for (const { best } of learners.filter((learner) => learner.isStoppedEarly)) {
      sheet.dot(plot.at(best.epoch, best.loss), 6, null, paint("broken"), 2);
    }
  });
}

/** Not the first two of the series, which the page uses for signs and classes. */
const modelColour = (k) => series(k + 2);
