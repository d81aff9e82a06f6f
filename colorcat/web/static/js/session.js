// The session key, which API requests need in addition to the cookie. See web/sessions.py.

const STORAGE_KEY = "session-key";

export const getSessionKey = () => localStorage.getItem(STORAGE_KEY);

/** Move the key from the URL's fragment to localStorage, and remove any expired token. */
export function storeSessionKey() {
  const url = new URL(location.href);
  const key = new URLSearchParams(url.hash.slice(1)).get("key");
  if (key) localStorage.setItem(STORAGE_KEY, key);
  url.hash = "";
  if (url.searchParams.has("token")) url.searchParams.delete("token");
  history.replaceState(history.state, "", url);
}
