"""The experiments of Nakashika and Yatabe (2021) on any corpus, their baselines, and the listening test."""
