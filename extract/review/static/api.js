// The server's routes. Every request names the run that this page was loaded for.

let run = "";

const address = (path, query = {}) => `api/${path}?${new URLSearchParams({ ...query, run })}`;

async function request(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server does not answer. Start `unmask review` again; your edits stay in this page.");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

const get = (path, query) => request(address(path, query));
const post = (path, body) =>
  request(address(path), {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });

export const api = {
  async start() {
    const about = await get("run");
    run = about.run;
    return about;
  },
  overview: () => get("overview"),
  list: (filters, offset, limit) => get("documents", { ...filters, offset, limit }),
  find: (filters, index) => get("seek", { ...filters, index }),
  nextOpen: (filters, start) => get("seek", { ...filters, start }),
  document: (index) => get(`documents/${index}`),
  picture: (index, page) => address(`documents/${index}/pages/${page}`),
  boxes: (index, page) => get(`documents/${index}/pages/${page}/boxes`),
  read: (index, input) => post(`documents/${index}/read`, input),
  accept: (index, form, incomplete) => post(`documents/${index}/accept`, { form, incomplete }),
  withdraw: (index) => post(`documents/${index}/withdraw`, {}),
};
