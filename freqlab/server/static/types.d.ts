// What sheet.py and site.py send.

/** The value at index i is within `error` of low + step × levels[i]. A difference has `parts`; others name their `source`. */
type Values = {
  shape: number[]; levels: Uint8Array | Uint16Array | Float32Array; low: number; step: number; error?: number; finest?: boolean;
  parts?: Values[]; combine?: Function; source?: { name: string; revive?: Function }; stride?: number; plane?: number; exact?: Map<number, number>; asked?: number;
};
type Status = { state: string; ahead?: number; step?: string; share?: number; done?: number; total?: number };
type Scale = { label: string; low: number; high: number; map: string };
type Panel = { title: string; values: Values; scale?: Scale; caption?: string };
type Series = { label: string; x: number[]; y: number[]; error?: number; spread?: number[]; low?: number[]; high?: number[]; colour?: number | "ink"; bars?: string[]; dashed?: boolean; dots?: boolean; faint?: boolean; unlisted?: boolean; record?: object };
type Plot = { title: string; x_label: string; y_label: string; series: Series[]; log?: boolean; marker?: number; x?: number[]; include?: number[] };
type Sheet = { error?: string; again?: boolean; aspect?: number; viewers?: Record<string, Record<string, Panel>>; charts?: Record<string, Plot>; text?: Record<string, string>; data?: any };

interface Window {
  supports_zerogpu_headers?: boolean;
  freqlab: { views: Record<string, string[]>; maps: Record<string, number[]>; limits: { bytes: number; files: number } };
}
