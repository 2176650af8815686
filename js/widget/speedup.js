/** @import { Speedup } from "./types" */
import { html, prose } from "./dom.js";

/**
 * The finish time for each number of workers, as bars that fall to the critical path.
 * @param {Speedup} speedup
 * @param {number} workers
 */
export function speedupChart({ times, floor, critical, untimed }, workers) {
  const height = (/** @type {number} */ seconds) => `height:${(100 * seconds) / (times[0][0] || 1)}%`;
  const bars = times.map(([seconds, label], index) =>
    html("i", { class: index + 1 === workers ? "chosen" : "", style: height(seconds), title: label }),
  );
  const [, finish] = times[Math.min(workers, times.length) - 1];
  const path = critical.length > 7 ? [...critical.slice(0, 3), "…", ...critical.slice(-3)] : critical;
  const guess = untimed ? " A node that has never run counts as 1 s." : "";
  const limit = `No number of workers beats the critical path, ${floor[1]}: \`${path.join(" → ")}\`.${guess}`;
  return [
    html("div", "bars", ...bars, html("u", { style: height(floor[0]) })),
    html("div", {}, html("b", "finish", `Finishes in ${finish}`), html("div", "note", ...prose(limit))),
  ];
}
