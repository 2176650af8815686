/** @import { Timeline } from "./types" */
import { html } from "./dom.js";

/** @type {Record<string, string>} */
const OUTCOME_LOOKS = { computed: "fresh", cached: "cached", failed: "failed", cancelled: "skipped" };

/**
 * The last run, as bars against time.
 * @param {Timeline | Record<string, undefined>} timeline
 * @param {(node: string) => void} select
 */
export function timelinePanel({ rows, omitted, seconds, critical, facts }, select) {
  if (!rows || !facts) return [html("div", "facts", "Nothing has run yet.")];
  const share = (/** @type {number} */ time) => `${(100 * time) / (seconds || 1)}%`;
  const onPath = new Set(critical);
  const bars = rows.map(([name, node, start, took, outcome, label]) => {
    const bar = html("i", { style: `left:${share(start)};width:${share(took)}` });
    const kind = { class: onPath.has(node) ? "span critical" : "span", "data-look": OUTCOME_LOOKS[outcome] };
    const row = html("div", kind, html("span", "name", name), html("span", "track", bar));
    row.append(html("span", "figure", label));
    row.onclick = () => select(node);
    return row;
  });
  const figures = facts.map(([fact, figure]) => html("span", {}, `${fact} `, html("b", {}, figure)));
  const note = `Solid bars are on the critical path${omitted ? `; ${omitted} shorter ones are left out` : ""}`;
  return [html("div", "facts", ...figures, html("span", "note", note)), html("div", "spans", ...bars)];
}
