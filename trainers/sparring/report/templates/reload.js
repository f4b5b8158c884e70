// Reloads the page of a run that is training, and keeps the reader's place in it.
const RELOAD_SECONDS = 5, OVERDUE_RELOAD_SECONDS = 20, OVERDUE_RELOADS = 3;
const { written, nextWrite } = document.body.dataset;
const key = `sparring ${location.pathname}`;

function recall() {
  try {
    return JSON.parse(sessionStorage.getItem(key)) ?? {};
  } catch {
    return {}; // some browsers give a local file no storage, and then keep the scroll position themselves
  }
}

const before = recall();
const isOverdue = Date.now() / 1000 - written > 2 * nextWrite + 30;
// A few more tries, since a machine that wakes from sleep also finds an old page.
const tries = isOverdue && before.written === written ? before.tries + 1 : 0;

for (const details of document.querySelectorAll("details")) {
  details.open = before.open?.[details.id] ?? details.open;
}
// By the chart at the top of the window and not by pixels, since findings come and go above it.
const anchor = document.getElementById(before.anchor);
if (anchor) {
  const restore = () => scrollBy(0, anchor.getBoundingClientRect().top - before.top);
  restore();
  addEventListener("pageshow", () => requestAnimationFrame(restore));
}

addEventListener("pagehide", () => {
  const places = scrollY > 0 ? [...document.querySelectorAll(".place")] : [];
  const first = places.find((each) => each.checkVisibility?.() !== false && each.getBoundingClientRect().bottom > 0);
  const open = Object.fromEntries([...document.querySelectorAll("details")].map((each) => [each.id, each.open]));
  const place = { anchor: first?.id, top: first?.getBoundingClientRect().top };
  sessionStorage.setItem(key, JSON.stringify({ written, tries, open, ...place }));
});

if (isOverdue) {
  document.getElementById("last-written").textContent = new Date(written * 1000).toLocaleString();
  document.body.classList.add("overdue");
}

let lastUse = 0;
for (const event of ["wheel", "touchmove", "keydown", "pointerdown"]) {
  addEventListener(event, () => (lastUse = Date.now()), { passive: true });
}

function reload() {
  const isInUse = Date.now() - lastUse < 2000 || !getSelection().isCollapsed;
  if (isInUse || document.hidden) setTimeout(reload, 500);
  else location.reload();
}

if (tries < OVERDUE_RELOADS) setTimeout(reload, 1000 * (isOverdue ? OVERDUE_RELOAD_SECONDS : RELOAD_SECONDS));
else addEventListener("focus", reload); // the run may have been resumed
