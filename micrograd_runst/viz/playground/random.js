// NumPy's generator and its shuffle, so that the page takes the same batches as `fit` does.

const MULTIPLIER = 0x2360ed051fc65da44385df649fccf645n;

/** PCG64 (O'Neill, 2014), from the state that Python seeded. */
class Shuffler {
  constructor([state, increment]) {
    [this.state, this.increment, this.words] = [BigInt(state), BigInt(increment), []];
  }

  /** 32 random bits. */
  word() {
    if (!this.words.length) {
      this.state = BigInt.asUintN(128, this.state * MULTIPLIER + this.increment);
      const folded = BigInt.asUintN(64, (this.state >> 64n) ^ this.state);
      const turned = ((folded << 64n) | folded) >> (this.state >> 122n);
      this.words = [turned >> 32n, turned].map((half) => Number(BigInt.asUintN(32, half)));
    }
    return this.words.pop();
  }

  shuffled(items) {
    const result = [...items];
    for (let i = result.length - 1; i > 0; i--) {
      const mask = -1 >>> Math.clz32(i);
      let j;
      do j = this.word() & mask;
      while (j > i);
      [result[i], result[j]] = [result[j], result[i]];
    }
    return result;
  }
}

/** Uniform numbers for dropout and the like, which need many: Marsaglia's quick xorshift. */
function uniformFrom(word) {
  let x = word || 1;
  return () => {
    x ^= x << 13;
    x ^= x >>> 17;
    x ^= x << 5;
    return (x >>> 0) / 2 ** 32;
  };
}
