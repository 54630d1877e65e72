// Runs before each page's own scripts. It counts the timers that are yet to fire and, if asked, has them fire soon.
// One that repeats, or that is set again each time, is waited for until it has fired ROUNDS times.
((cutsSleeps) => {
  const ROUNDS = 60;
  const waiting = new Set();
  const { setTimeout: once, setInterval: often, clearTimeout: clear } = window;
  let round = 0;

  // A longer delay stays longer, so that timers keep their order.
  const shortened = (delay) => (cutsSleeps && delay > 100 && round < ROUNDS ? 100 + 5 * Math.log2(delay) : delay);

  const set = (real, [work, delay, ...values]) => {
    let fired = round;
    const id = real(() => {
      round = ++fired;
      if (real === once || fired >= ROUNDS) waiting.delete(id);
      if (real === often && fired === ROUNDS && cutsSleeps) clear(id);
      try {
        typeof work === "function" ? work.apply(window, values) : (0, eval)(String(work));
      } finally {
        round = 0;
      }
    }, shortened(delay));
    if (round < ROUNDS) waiting.add(id);
    return id;
  };

  const setting = {
    apply: (real, _, values) => set(real, values),
    get: (real, name) => (name === "waiting" ? () => waiting.size : real[name]),
  };
  const clearing = { apply: (real, _, [id]) => void (waiting.delete(id), real(id)) };
  window.setTimeout = new Proxy(once, setting);
  window.setInterval = new Proxy(often, setting);
  window.clearTimeout = new Proxy(clear, clearing);
  window.clearInterval = new Proxy(clear, clearing);
})
