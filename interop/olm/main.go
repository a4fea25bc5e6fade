// Checks a bundle with the Operator Framework's own validators. A warning fails it too.
package main

import (
	"fmt"
	"log"
	"os"

	"github.com/operator-framework/api/pkg/manifests"
	"github.com/operator-framework/api/pkg/validation"
)

func main() {
	bundle, err := manifests.GetBundleFromDir(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	validators := validation.DefaultBundleValidators.WithValidators(
		validation.AlphaDeprecatedAPIsValidator, validation.StandardCapabilitiesValidator)
	findings := 0
	for _, result := range validators.Validate(bundle.ObjectsToValidate()...) {
		for _, finding := range append(result.Errors, result.Warnings...) {
			fmt.Println(result.Name, finding)
			findings++
		}
	}
	fmt.Printf("%s: %d objects, %d findings\n", bundle.Name, len(bundle.Objects), findings)
	if findings > 0 {
		os.Exit(1)
	}
}
