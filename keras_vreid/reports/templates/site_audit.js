// Estimates the share of links that are right, from a random sample of them.
//
// Only the start of the sample counts, as far as the audit itself has gone. Answers to links that
// were picked for being doubtful would pull the estimate down.

const auditSample = site.audit.map(place => pairs[place]);
const links = pairs.filter(pair => pair.isLinked).sort((x, y) => x.a - y.a || x.b - y.b);

/** Returns Wilson's 95% interval for a share. */
function wilson(hits, count) {
  const z = 1.959964, centre = hits + z * z / 2;
  const half = z * Math.sqrt(hits * (count - hits) / count + z * z / 4);
  return [centre - half, centre + half].map(end => Math.min(1, Math.max(0, end / (count + z * z))));
}

function auditResult() {
  const verdicts = auditSample.slice(0, work.audited).map(({ a, b }) => work.decisions.about(a, b)?.verdict);
  const count = verdicts.length, right = verdicts.filter(each => each === "same").length;
  const unsure = verdicts.filter(each => !each).length;
  if (count === unsure) return null;
  // Links that nobody could judge may all be wrong, or all right. A whole count has no sampling error.
  const [low, high] = count === links.length
    ? [right / count, (right + unsure) / count]
    : [wilson(right, count)[0], wilson(right + unsure, count)[1]];
  return { count, right, unsure, low, high, share: right / (count - unsure) };
}

function drawAudit() {
  const result = auditResult(), percent = share => Math.round(100 * share);
  get("audit-result").hidden = !result;
  if (!result) return;
  const { count, right, unsure, low, high, share } = result;
  show("audit-result",
    element("h2", {}, `Audit: ${percent(share)}% of links are right, plus or minus ${percent(Math.max(share - low, high - share))}`),
    element("p", {},
      `The 95% interval is ${percent(low)}% to ${percent(high)}%. Of ${count} drawn at random from ${counted(links.length, "link")}, `,
      `${right} right, ${count - right - unsure} wrong and ${unsure} not judged. It says nothing of links that were missed.`));
}
