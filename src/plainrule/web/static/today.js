// Keeps the first page up to date. Asking does not count as somebody being at the screen.

const EVERY_MS = 3000;

async function refresh() {
  const shown = document.getElementById("work");
  // A locked page has had its content taken out.
  if (!shown) return;
  const address = new URL(location.href);
  address.searchParams.set("shown", shown.dataset.digest);
  const answer = await fetch(address, { headers: { "Plainrule-Background": "1" } }).catch(() => null);
  if (!shown.isConnected) return;
  document.getElementById("stale").hidden = Boolean(answer);
  if (!answer || answer.status === 204) return;
  const fresh = new DOMParser().parseFromString(await answer.text(), "text/html").getElementById("work");
  // The app has locked, or was started again.
  if (!fresh) return location.reload();
  const target = (element) => element.getAttribute("href") ?? element.getAttribute("formaction");
  const focused = shown.contains(document.activeElement) && target(document.activeElement);
  for (const { id } of shown.querySelectorAll("details[open]")) fresh.querySelector(`#${id}`)?.toggleAttribute("open");
  shown.replaceWith(fresh);
  if (focused) [...fresh.querySelectorAll("a, button")].find((one) => target(one) === focused)?.focus({ preventScroll: true });
}

(function wait() {
  setTimeout(() => refresh().finally(wait), EVERY_MS);
})();
