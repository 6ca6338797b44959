from lesionlab.lesions.shapley.sampling import sample_shapley as sample_shapley
