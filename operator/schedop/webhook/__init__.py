"""`schedop webhook`: routes new Pods, and refuses invalid profiles. It has no leader and needs no operator."""
