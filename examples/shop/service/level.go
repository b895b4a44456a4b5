package service

import (
	"net/http"
	"time"

	"github.com/scupper-go/scupper/degrade"
)

// setLevel is the operator's switch. It is on the internal port, outside the ladder,
// so it works at every level. A level that is forgotten ends after an hour.
func (g *guards) setLevel(w http.ResponseWriter, r *http.Request) {
	var level degrade.Level
	var err error
	if text := r.PathValue("level"); text == "auto" {
		err = g.ladder.ClearLevel(r.Context())
	} else if err = level.UnmarshalText([]byte(text)); err != nil {
		http.Error(w, err.Error()+", or auto", http.StatusBadRequest)
		return
	} else {
		err = g.ladder.SetLevelFor(r.Context(), level, time.Hour)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	respond(w, r, g.ladder.Stats(), nil)
}
