// Talks to the server. sheet.py defines the encoding.

export const address = (path) => new URL(`../../${path}`, import.meta.url).href;

/** @returns {Promise<Sheet>} */
async function post(path, body) {
  try {
    const response = await fetch(address(path), { method: "POST", body });
    if (response.ok) return decode(await response.arrayBuffer());
    return { error: `The server could not do that (error ${response.status}).` };
  } catch {
    return { error: "The server cannot be reached." };
  }
}

function decode(buffer) {
  const length = new DataView(buffer).getUint32(0, true);
  const header = new TextDecoder().decode(new Uint8Array(buffer, 4, length));
  return JSON.parse(header, (_, value) => {
    if (!value?.shape) return value;
    const size = value.shape.reduce((a, b) => a * b);
    const levels = new Uint16Array(buffer, 4 + length + 2 * value.offset, size);
    return { ...value, levels: value.gaps ? new Float32Array(levels).map((level) => (level === 65535 ? NaN : level)) : levels };
  });
}

export const fetchView = (name, settings) => post(`view/${name}`, JSON.stringify(settings));

export async function sendFiles(files) {
  const { bytes, files: most } = window.freqlab.limits;
  if (files.length > most || files.reduce((sum, file) => sum + file.size, 0) > bytes) {
    return { error: `An upload may be ${bytes / 1e9} GB and ${most} files at most.` };
  }
  const form = new FormData();
  for (const file of files) form.append("files", file);
  return post("upload", form);
}
