module github.com/scupper-go/scupper/adapter/echoadapter

go 1.26.0

require (
	github.com/labstack/echo/v5 v5.4.7
	github.com/scupper-go/scupper v0.0.0-00010101000000-000000000000
)

require golang.org/x/time v0.16.0 // indirect

replace github.com/scupper-go/scupper => ../..
