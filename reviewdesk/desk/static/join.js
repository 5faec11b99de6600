// Exchange the secret after the "#" for a cookie, and take it out of the address bar.
async function join() {
  const secret = location.hash.slice(1);
  const message = document.getElementById("message");
  try {
    const response = await fetch("/join", { method: "POST", body: JSON.stringify({ secret }) });
    if (response.ok) location.replace("/");
    else message.textContent = await response.text();
  } catch {
    message.textContent = "The desk cannot be reached. Reload the page to try again.";
  }
}

addEventListener("hashchange", join);
join();
