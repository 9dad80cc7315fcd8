"""Find the moments of an archive that look most like a picture, with a FAISS index.

whatwhere extract archive -o codes --outputs embedding --rate 2
python examples/search_moments.py codes picture.jpg
"""

import sys
from pathlib import Path

import faiss

import whatwhere
from whatwhere.video import read_image

folder, picture = sys.argv[1:]
model = whatwhere.load()
query = model.encode(read_image(picture)).embedding

index = faiss.IndexFlatIP(len(query))  # Embeddings have unit length, so this is cosine similarity.
moments = []
for path in sorted(Path(folder).rglob("*.h5")):
    codes = whatwhere.read_codes(path, outputs=["embedding"])
    if codes.model_hash != model.hash:
        sys.exit(f"{path} was made with another model")
    index.add(codes.embedding)
    moments += [(codes.source["name"], time) for time in codes.time]

similarities, rows = index.search(query[None], min(5, len(moments)))
for similarity, row in zip(similarities[0], rows[0], strict=True):
    name, time = moments[row]
    print(f"{similarity:.3f} {time:8.2f} s  {name}")
