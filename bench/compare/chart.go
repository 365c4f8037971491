//go:build unix

package main

import (
	"fmt"

	"github.com/samber/lo"
)

type bar struct {
	label string
	ratio float64
}

// drawChart returns an SVG of each ratio as a bar.
func drawChart(bars []bar) (svg []byte) {
	const left, top, row, width = 100.0, 52, 24, 530.0
	whole := width / lo.Max(lo.Map(bars, func(b bar, _ int) float64 { return max(1, b.ratio) }))
	bottom := top + row*len(bars)
	add := func(format string, args ...any) { svg = fmt.Appendf(svg, format+"\n", args...) }
	add(`<svg xmlns="http://www.w3.org/2000/svg" width="680" height="%d" font-family="sans-serif" font-size="13">`, bottom+12)
	add(`<rect width="100%%" height="100%%" fill="#fff"/>`)
	add(`<text x="12" y="22" font-weight="bold">mr2's time as a share of DuckDB's (shorter is faster)</text>`)
	add(`<path d="M%g %dV%d" stroke="#888" stroke-dasharray="4"/><text x="%g" y="%d" text-anchor="middle">DuckDB</text>`,
		left+whole, top-4, bottom, left+whole, top-8)
	for i, b := range bars {
		y, colour := top+row*i, "#2a7ab9"
		if b.ratio > 1 {
			colour = "#c8641e"
		}
		add(`<text x="%g" y="%d" text-anchor="end">%s</text>`, left-8, y+14, b.label)
		add(`<rect x="%g" y="%d" width="%.1f" height="18" fill="%s"/>`, left, y, whole*b.ratio, colour)
		add(`<text x="%g" y="%d" fill="#fff">%.2f</text>`, left+6, y+14, b.ratio)
	}
	add(`</svg>`)
	return svg
}
