package metrics

import "strings"

const (
	maxLabelLen = 200

	// other is the label of everything past a metric's cap on label sets.
	other = "other"
)

// label makes text safe as a label value; client_golang panics on invalid UTF-8.
func label(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), maxLabelLen)], "\uFFFD")
}
