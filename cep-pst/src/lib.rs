//! Portent's forecaster: learned alphabets, prediction suffix trees and waiting times.
