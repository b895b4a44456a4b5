package keyfunc

import "net/http"

// Fingerprint keys by the headers that tell one client program from another but
// stay the same from request to request: User-Agent, Accept-Language,
// Accept-Encoding and the browser's client hints.
//
// It is coarse and can be forged. Everyone with the same browser and language
// shares a key, so use it to split an address that many people share, with
// [Join], beside a larger limit on the address alone.
func Fingerprint() Func {
	var parts []Func
	for _, name := range []string{"User-Agent", "Accept-Language", "Accept-Encoding", "Sec-Ch-Ua", "Sec-Ch-Ua-Platform", "Sec-Ch-Ua-Mobile"} {
		parts = append(parts, func(r *http.Request) string { return firstValue(r.Header, name) })
	}
	return Secret(Join(parts...))
}
