// The Inside tab's own behaviour: choosing the pixel whose influences are shown.

import { onData, viewers } from "../../server/static/lanes.js";
import * as settings from "../../server/static/settings.js";

export function start() {
  for (const [name, prefix] of [["mri_influence", "mri"], ["spectral_influence", "photo"]]) {
    viewers[name].on.pick = (_, at) => {
      for (const axis of "xy") settings.set(`${prefix}_${axis}`, (100 * at[axis]).toFixed(1));
    };
    onData[`inside/${name}`] = (data) => data && viewers[name].setMarks([{ x: data.at[1], y: data.at[0], colour: "#ff5fa2" }]);
  }
}
