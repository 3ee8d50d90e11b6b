format: study
