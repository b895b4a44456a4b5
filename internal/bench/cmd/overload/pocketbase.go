//go:build pocketbase

package main

import (
	"math/rand/v2"
	"net/http"
	"os"
	"strings"

	"github.com/pocketbase/pocketbase"
	"github.com/pocketbase/pocketbase/apis"
	"github.com/pocketbase/pocketbase/core"
)

// newPocketBase returns PocketBase's own router, with its default settings, 10,000 public posts and one user.
func newPocketBase() (http.Handler, error) {
	app := pocketbase.NewWithConfig(pocketbase.Config{DefaultDataDir: os.TempDir()})
	if err := app.Bootstrap(); err != nil {
		return nil, err
	}
	if err := app.RunInTransaction(fill); err != nil {
		return nil, err
	}
	router, err := apis.NewRouter(app)
	if err != nil {
		return nil, err
	}
	return router.BuildMux()
}

func fill(app core.App) error {
	posts := core.NewBaseCollection("posts")
	posts.ListRule, posts.ViewRule = new(""), new("")
	posts.Fields.Add(&core.TextField{Name: "title"}, &core.TextField{Name: "body"})
	if err := app.Save(posts); err != nil {
		return err
	}
	words, random := strings.Fields("anchor bilge cleat deck ensign fender galley hull jib keel lanyard mast"), rand.New(rand.NewPCG(1, 1))
	text := func(length int) string {
		chosen := make([]string, length)
		for i := range chosen {
			chosen[i] = words[random.IntN(len(words))]
		}
		return strings.Join(chosen, " ")
	}
	for range 10_000 {
		post := core.NewRecord(posts)
		post.Load(map[string]any{"title": text(5), "body": text(60)})
		if err := app.Save(post); err != nil {
			return err
		}
	}
	accounts, err := app.FindCollectionByNameOrId("users")
	if err != nil {
		return err
	}
	user := core.NewRecord(accounts)
	user.SetEmail("user@example.com")
	user.SetRandomPassword()
	return app.Save(user)
}
