// The gateway's API. The token is sent by hand and is no cookie, so no other site can use it.

export const space = JSON.parse(sessionStorage.getItem("space") ?? "{}");

export function signIn(token) {
  if (token) localStorage.setItem("token", token);
  else localStorage.removeItem("token");
  choose({});
}

export function choose({ agent, person }) {
  Object.assign(space, { agent, person });
  sessionStorage.setItem("space", JSON.stringify(space));
}

export const isSignedIn = () => localStorage.getItem("token") !== null;

export async function post(name, fields = {}, signal = undefined) {
  const response = await fetch(`v1/${name}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${localStorage.getItem("token")}` },
    body: JSON.stringify({ ...space, ...fields }),
    signal,
  }).catch((error) => {
    throw signal?.aborted ? error : new Error("The gateway does not answer. Is it still running?");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(error?.message ?? response.statusText), { status: response.status });
}

export const call = async (name, fields) => (await post(name, fields)).json();

/** Each line of a streamed answer, as it arrives. */
export async function* stream(name, fields, signal) {
  const response = await post(name, fields, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const lines = (rest + part.value).split("\n");
    rest = lines.pop();
    for (const line of lines) yield JSON.parse(line);
  }
}
