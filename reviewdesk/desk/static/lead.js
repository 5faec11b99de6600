// Keep the live view current.
async function update() {
  if (document.hidden) return;
  try {
    const response = await fetch("/lead");
    if (!response.ok) throw new Error(response.statusText);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    document.getElementById("figures").replaceWith(page.getElementById("figures"));
    document.getElementById("stale").hidden = true;
  } catch {
    document.getElementById("stale").hidden = false;
  }
}

setInterval(update, 5000);
document.addEventListener("visibilitychange", update);
