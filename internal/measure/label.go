package measure

import "strings"

const (
	maxLabelLen = 200

	// Other is the label of everything past a metric's cap on label sets.
	Other = "other"
)

// Label makes text safe as a label value; client_golang panics on invalid UTF-8.
func Label(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), maxLabelLen)], "\uFFFD")
}
