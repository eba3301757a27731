// Keeps live pages up to date, and draws a plan again as its boxes are ticked. Every page works without this.

const PAUSE_MS = 2000;
const PATIENCE_MS = 20000;

/**
 * Makes `shown` like `fresh`. What has not changed stays, and with it the focus and what has been typed.
 * @param {Node} shown
 * @param {Node} fresh
 * @returns {void}
 */
function patch(shown, fresh) {
  if (shown.isEqualNode(fresh) || (shown instanceof HTMLDetailsElement && shown.open)) return;
  const [children, others] = [[...shown.childNodes], [...fresh.childNodes]];
  if (children.length === others.length && shown.cloneNode().isEqualNode(fresh.cloneNode())) {
    children.forEach((child, index) => patch(child, others[index]));
  } else if (shown.parentNode) {
    shown.parentNode.replaceChild(fresh, shown);
  }
}

/**
 * The element with this id in the page at `url`, or null if there is no answer.
 * @param {string} id
 * @param {string} url
 * @param {RequestInit} request
 * @returns {Promise<HTMLElement | null>}
 */
async function fetchPart(id, url, request) {
  const limit = new AbortController();
  setTimeout(() => limit.abort(), PATIENCE_MS);
  try {
    const response = await fetch(url, { ...request, headers: { "Soapbox-Refresh": "1" }, signal: limit.signal });
    if (response.status === 401) location.reload();
    if (response.status >= 500) return null;
    return new DOMParser().parseFromString(await response.text(), "text/html").getElementById(id);
  } catch {
    return null;
  }
}

/**
 * @param {HTMLElement} toggle
 * @returns {Promise<void>}
 */
async function keepLive(toggle) {
  /** @type {(state: string) => void} */
  const show = (state) => {
    toggle.textContent = toggle.dataset.state = state;
  };
  const isPaused = () => toggle.dataset.state === "Paused";
  toggle.addEventListener("click", () => show(isPaused() ? "Live" : "Paused"));
  show("Live");
  toggle.hidden = false;
  for (let took = 0; document.querySelector("main[data-live]"); ) {
    // A page that is slow to make is asked for less often.
    await new Promise((resolve) => setTimeout(resolve, Math.max(PAUSE_MS, 3 * took)));
    if (document.hidden || isPaused() || String(getSelection())) continue;
    const began = Date.now();
    const [fresh, shown] = [await fetchPart("main", location.href, {}), document.getElementById("main")];
    took = fresh ? Date.now() - began : 0;
    if (isPaused()) continue;
    show(fresh ? "Live" : "No answer");
    if (fresh && shown) patch(shown, fresh);
  }
  toggle.hidden = true;
}

/**
 * @param {HTMLFormElement} form
 * @returns {void}
 */
function redrawOnChange(form) {
  let latest = 0;
  form.addEventListener("change", async () => {
    const turn = ++latest;
    const fresh = await fetchPart("plan", form.action, { method: "POST", body: new FormData(form) });
    const shown = document.getElementById("plan");
    if (turn === latest && fresh && shown) shown.replaceWith(fresh);
  });
}

const [toggle, requirement] = [document.getElementById("live"), document.getElementById("requirement")];
if (toggle && document.querySelector("main[data-live]")) keepLive(toggle);
if (requirement instanceof HTMLFormElement) redrawOnChange(requirement);
