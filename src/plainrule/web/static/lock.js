// While the app is locked, the page is taken out of the document whole, and later put back with all that was typed.
(() => {
  const { seconds, secret } = document.currentScript.dataset;
  let deadline = Date.now() + seconds * 1000, wasUsed = false, putAway = null, timer;
  // A report's style holds the patient's name, for the head of each printed page.
  const styles = [...document.head.querySelectorAll("style")].map((style) => [style, style.textContent]);

  function hide(...shown) {
    const page = [...document.body.children].filter((part) => !part.matches(".bar"));
    putAway ??= { page, focus: document.activeElement, scroll: scrollY };
    for (const part of page) part.remove();
    for (const [style] of styles) style.textContent = "";
    document.body.append(...shown);
    document.querySelector(".locked [type=password], .locked button")?.focus();
  }

  function show() {
    const { page, focus, scroll } = putAway;
    hide(...page);
    putAway = null;
    for (const [style, text] of styles) style.textContent = text;
    for (const field of document.querySelectorAll("[type=password]")) field.value = "";
    focus?.focus();
    scrollTo(0, scroll);
  }

  async function ask(body, address = "/lock") {
    try {
      const response = await fetch(address, body && { method: "POST", body });
      if (response.status === 423) {
        deadline = 0;
        const page = new DOMParser().parseFromString(await response.text(), "text/html");
        if (!document.querySelector(".locked form") || body?.has("unlocking")) hide(page.querySelector("main"));
      } else {
        deadline = Date.now() + (await response.json()).seconds * 1000;
        if (putAway) show();
      }
    } catch {
      const text = "This page is locked, and plainrule does not answer. Start it again from its shortcut.";
      const notice = Object.assign(document.createElement("main"), { className: "sheet own locked", textContent: text });
      if (Date.now() > deadline) hide(notice);
    }
    wait();
  }

  function poll() {
    const body = wasUsed ? new URLSearchParams({ secret }) : undefined;
    wasUsed = false;
    ask(body);
  }

  // Other tabs use and lock the app too. The last use is told a second before it would be too late.
  function wait() {
    clearTimeout(timer);
    timer = setTimeout(poll, putAway ? 5000 : Math.max(250, Math.min(5000, deadline - Date.now() - 1000)));
  }

  for (const name of ["keydown", "pointerdown", "pointermove", "wheel"]) {
    addEventListener(name, () => (wasUsed = !putAway), { capture: true, passive: true });
  }
  document.addEventListener("visibilitychange", () => document.hidden || poll());
  addEventListener("submit", (event) => {
    const form = event.target;
    if (!form.matches(".lock, .locked form")) return;
    event.preventDefault();
    ask(new URLSearchParams(new FormData(form)), form.getAttribute("action") ?? "/lock");
  });
  wait();
})();
