"""The peers' pipelines, as a practised user of each would write them.

python scripts/benchmarks/peers.py mllib-jieba|mllib-rjieba|sklearn INPUT OUTPUT CLUSTERS
"""

import os
import sys
from pathlib import Path

STOP_WORDS = frozenset((Path(__file__).parents[2] / "clustlib/text/stopwords.txt").read_text("utf-8").split())
TERMS = 30_000


def words(cut, text):
    return [word for word in cut(text.lower()) if len(word) > 1 and word.isalpha() and word not in STOP_WORDS]


def session():
    from pyspark.sql import SparkSession

    os.environ["PYSPARK_PYTHON"] = sys.executable
    conf = {
        "spark.driver.memory": "8g",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": str(2 * os.cpu_count()),
    }
    return SparkSession.builder.master("local[*]").config(map=conf).getOrCreate()


def mllib(segmenter, source, output, clusters):
    import pandas as pd
    from pyspark.ml import Pipeline
    from pyspark.ml.clustering import KMeans
    from pyspark.ml.feature import IDF, CountVectorizer, Normalizer
    from pyspark.sql import functions as F

    frame = session().read.parquet(source)

    @F.pandas_udf("array<string>")
    def segment(texts: pd.Series) -> pd.Series:
        cut = __import__(segmenter).cut
        return texts.map(lambda text: words(cut, text))

    if frame.rdd.getNumPartitions() < os.cpu_count():
        frame = frame.repartition(os.cpu_count())
    tokens = frame.select("id", segment("text").alias("words")).cache()
    stages = [
        CountVectorizer(inputCol="words", outputCol="counts", vocabSize=TERMS, minDF=3, maxDF=0.5),
        IDF(inputCol="counts", outputCol="weights"),
        Normalizer(inputCol="weights", outputCol="features"),
    ]
    vectors = Pipeline(stages=stages).fit(tokens).transform(tokens).select("id", "features").cache()
    model = KMeans(k=clusters, seed=0, predictionCol="cluster", distanceMeasure="cosine").fit(
        vectors.where(F.size(F.unwrap_udt("features")["values"]) > 0)
    )
    model.summary.predictions.select("id", "cluster").write.mode("overwrite").parquet(output)


def segmented(text):
    import rjieba

    return " ".join(words(rjieba.cut, text))


def sklearn(source, output, clusters):
    from multiprocessing import Pool

    import numpy as np
    import pandas as pd
    from sklearn.cluster import KMeans
    from sklearn.decomposition import TruncatedSVD
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import Normalizer

    frame = pd.read_parquet(source, columns=["id", "text"])
    vectoriser = TfidfVectorizer(
        analyzer=str.split, max_features=TERMS, min_df=3, max_df=0.5, sublinear_tf=True, dtype=np.float32
    )
    with Pool() as pool:
        vectors = vectoriser.fit_transform(pool.map(segmented, frame["text"].tolist(), chunksize=500))
    pipeline = make_pipeline(
        TruncatedSVD(100, random_state=0), Normalizer(), KMeans(clusters, random_state=0)
    )
    Path(output).mkdir(parents=True, exist_ok=True)
    frame[["id"]].assign(cluster=pipeline.fit_predict(vectors)).to_parquet(Path(output, "part.parquet"))


if __name__ == "__main__":
    peer, source, output, clusters = sys.argv[1:]
    if peer == "sklearn":
        sklearn(source, output, int(clusters))
    else:
        mllib(peer.removeprefix("mllib-"), source, output, int(clusters))
