// The file that `mg.save` would write now: Python made its header, and the page adds the numbers.

function download(learner) {
  const [{ header, order }, state] = [learner.file, learner.sync()];
  const numbers = Float64Array.from(summed(order), (at) => state[at]);
  const file = new Blob([bytesOf(header), numbers]);
  const link = html("a", {
    href: URL.createObjectURL(file),
    download: `${learner.name}.safetensors`,
  });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
