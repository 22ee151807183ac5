// What sheet.py and site.py send.

/** The value at index i is low + step × levels[i]. */
type Values = { shape: number[]; levels: Uint16Array | Float32Array; low: number; step: number };
type Scale = { label: string; low: number; high: number; map: string };
type Panel = { title: string; values: Values; scale?: Scale; caption?: string };
type Series = { label: string; x: number[]; y: number[]; spread?: number[]; low?: number[]; high?: number[]; colour?: number | "ink"; dashed?: boolean; dots?: boolean; faint?: boolean; unlisted?: boolean; record?: object };
type Plot = { title: string; x_label: string; y_label: string; series: Series[]; log?: boolean; marker?: number; x?: number[]; include?: number[] };
type Sheet = { error?: string; aspect?: number; viewers?: Record<string, Record<string, Panel>>; charts?: Record<string, Plot>; text?: Record<string, string>; data?: any };

interface Window {
  freqlab: { views: Record<string, string[]>; maps: Record<string, number[]>; limits: { bytes: number; files: number } };
}
